// Programs of musl and Go, which get nothing loaded into them and are sampled from outside.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { inProject, needsPerf, newFolder, run, succeed } from '../support/harness.js';
import { isWhole, Profile, record, weightOf } from '../support/profile.js';

function build(compiler, source) {
  const file = join(newFolder(), 'program');
  succeed([...compiler, '-o', file, inProject(`tests/programs/${source}`)]);
  return file;
}

function recordFromOutside(command) {
  const profile = record({}, command);
  assert.equal(profile.info().engine, 'perf');
  return profile;
}

for (const flags of [['-static'], []]) {
  const linking = flags.length ? 'static' : 'dynamic';
  test(`the stacks of a ${linking} musl program are whole`, needsPerf, () => {
    const file = build(['musl-gcc', '-O2', '-D_GNU_SOURCE', ...flags], 'two_threads.c');
    const profile = recordFromOutside([file]);
    // The symbols of musl's _start and __clone have no size, so they name nothing.
    profile.assertCalledThrough(/^program\+/, 'main', 'in_main');
    profile.assertCalledThrough(/^(program|libc\.so)\+/, 'in_thread');
    // What lies between its own functions and their callers is not guessed.
    for (const { names } of profile.stacks().filter(isWhole))
      assert.ok(!names.includes('compare') || names.includes('sort'), names.join(';'));
  });
}

const go = (...flags) => build(['go', 'build', ...flags], 'goroutines.go');
let builtOnce;
const staticGo = () => (builtOnce ??= go());

for (const [linking, flags] of [['static', []], ['dynamic', ['-ldflags=-linkmode=external']]]) {
  test(`the stacks of a ${linking} Go program are whole`, needsPerf, () => {
    const profile = recordFromOutside([go(...flags)]);
    profile.assertCalledThrough(/^runtime\.goexit/, 'main.main', 'main.inMain');
    profile.assertCalledThrough(/^runtime\.goexit/, 'main.inGoroutine');
    // The kernel copies one stack, and the collector's callers are on another.
    const collecting = profile.stacks('runtime.gcDrain');
    assert.ok(weightOf(collecting.filter(({ names }) => names[0] === '[truncated]')) >
      0.9 * weightOf(collecting), profile.describe(collecting));
  });
}

test('a stripped Go program has whole stacks too', needsPerf, () => {
  const profile = recordFromOutside([go('-ldflags=-s'), 'no-collection']);
  assert.ok(weightOf(profile.stacks().filter(isWhole)) > 0.9 * profile.total(), profile.describe());
});

for (const wrapper of [['timeout', '60'], ['sh', '-c', '"$@"; true', 'sh'], ['env', '-i']]) {
  test(`a Go program behind ${wrapper[0]} has all its time`, needsPerf, () => {
    const profile = record({}, [...wrapper, staticGo(), 'no-collection']);
    const { sampled_cpu_ns: sampled, kernel_cpu_ns: counted } = profile.info();
    assert.ok(sampled > 0.9 * counted, `${sampled} of ${counted} ns`);
    profile.assertCalledThrough(/^runtime\.goexit/, 'main.main', 'main.inMain');
  });
}

test('nothing is preloaded into a Go program', () => {
  const file = go('-ldflags=-linkmode=external');
  assert.equal(record({ engine: 'timer' }, ['env', file, 'preload']).stdout, '\n');
  const { status, stderr } = run(new Profile({ engine: 'timer' }).recording([file]));
  assert.equal(status, 1);
  assert.match(stderr, /cannot be preloaded, because it is written in Go/);
});
