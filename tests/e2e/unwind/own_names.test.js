// A test that looks for a name or a phrase of ours, to find none, passes for ever once that has
// been renamed, reworded or inlined away.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { inProject, run } from '../support/harness.js';

const filesIn = (folder, pattern) => readdirSync(inProject(folder), { recursive: true })
  .filter((name) => pattern.test(name)).map((name) => inProject(`${folder}/${name}`));
const textOf = (files) => files.map((file) => readFileSync(file, 'utf8')).join('\n');

const tests = textOf(filesIn('tests/e2e', /(?<!own_names\.test)\.js$/));

// Of the kernel, libc, the JVM and other tools, or of the tests themselves.
const foreign = /^(restore_rt|rt_sigreturn|ret_from_fork|ThreadSanitizer|Picked up|RPATH|RUNPATH|hunter2?|truth)$/;

function assertAllKnown(wanted, isKnown) {
  assert.ok(wanted.length > 2, 'the search of the tests finds too little');
  assert.deepEqual(wanted.filter((text) => !foreign.test(text) && !isKnown(text)), []);
}

test('each function that is ours or must not be in a stack has a symbol', () => {
  const { stdout } = run(['nm', '--defined-only', inProject('build/bin/pinspect'),
    ...filesIn('build/lib', /\.so$/), ...filesIn('build/programs', /^\w+$/)]);
  const defined = new Set(stdout.match(/(?<= )\w+(?=[.@\n])/g));
  const ours = tests.match(/\bpi(nspect)?_[a-z\d_]*[a-z\d]\b/g);
  const absent = tests.match(/(?<=\.stacks\().*(?=(\.length, 0|, \[\])\);)/g).join().match(/\b[a-z]+(_[a-z]+)+\b/g);
  assertAllKnown([...ours, ...absent], (name) => defined.has(name));
});

test('each plain phrase that must not be in an output is in the source', () => {
  const source = textOf([...filesIn('src', /\.(c|h|java)$/), ...filesIn('em', /\.c$/),
    ...filesIn('web', /\.(js|html)$/)]).replace(/"\s*"/g, '');
  const phrases = tests.match(/(?<=doesNotMatch\(.*, \/)[\w |]+(?=\/\);)/g).flatMap((choice) => choice.split('|'));
  assertAllKnown(phrases, (phrase) => source.includes(phrase));
});
