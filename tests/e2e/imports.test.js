// Collapsed stacks and pprof in place of a recording.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync, gzipSync } from 'node:zlib';
import { inProject, newFolder, pinspect, run, succeed } from './harness.js';

const fixture = (name) => inProject(`tests/fixtures/${name}.data`);
const collapsed = (input, ...args) =>
  succeed([pinspect, 'export', '-f', 'collapsed', ...args, '-'], { input }).stdout.trim().split('\n').sort();
const CLEAN = '[broken];lost 2\nmain;operator new(unsigned long) 5000000000\nmain;😀é 7\n';

function assertRefused(input, message) {
  const { status, stdout, stderr } = run([pinspect, 'report', '-'], { input });
  assert.deepEqual({ status, stdout }, { status: 1, stdout: '' });
  assert.match(stderr, message);
}

function pprofOf(name, ...args) {
  const file = join(newFolder(), 'profile.pb.gz');
  succeed([pinspect, 'export', ...args, '-o', file, fixture(name)]);
  return readFileSync(file);
}

test('collapsed stacks read the same however they were saved', () => {
  const crlf = CLEAN.replaceAll('\n', '\r\n');
  for (const input of [CLEAN, crlf, CLEAN.replaceAll('\n', '\r'), `\ufeff${crlf}`, CLEAN.trim(),
    `\n \n# made by hand 1\n${CLEAN.replaceAll('\n', ' \t\n\n')}`, CLEAN.replaceAll(';', ' ; ').replace(' 7', '\t7.0'),
    Buffer.from(`\ufeff${crlf}`, 'utf16le'), Buffer.from(`\ufeff${crlf}`, 'utf16le').swap16(),
    gzipSync(`\ufeff${crlf}`), Buffer.concat(CLEAN.split(/(?<=\n)/).map((line) => gzipSync(line)))]) {
    assert.deepEqual(collapsed(input), CLEAN.trim().split('\n'));
  }
});

test('the marks of other profilers give kinds and tiers', () => {
  assert.deepEqual(collapsed('a/B.run_[0];a/B.get_[j];read_[k] 3\n', '--tiers'), ['a/B.run [interpreter];a/B.get;read 3']);
  assert.match(succeed([pinspect, 'report', '-'], { input: 'read_[k] 3' }).stdout, /imported.*does not say.*read {2}\(kernel\)/s);
});

test('a bad line is named by its number', () => {
  for (const bad of ['main;f', 'main;f -1', 'main;f 1.5', 'main;f 12x']) {
    assertRefused(`a 1\r\n\r\n${bad}\r\nb 2\r\n`, /standard input: line 3: ends in '.*', not in a space and a whole number/);
  }
  assertRefused(gzipSync('a 1\nb 99999999999999999999999\n'), /line 2: the values add up to more than/);
  assertRefused(`a 1\n${'f;'.repeat(600_000)}g 1\n`, /line 2: a stack has more than 524288 frames/);
  assertRefused('\n\n', /holds no stacks/);
  assertRefused(gzipSync(CLEAN).subarray(0, -9), /gzip data is cut short/);
  assertRefused(gzipSync(readFileSync(fixture('version1'))), /gunzip it first/);
  assertRefused(gunzipSync(pprofOf('version1')).subarray(0, -3), /pprof data is cut short or damaged/);
});

test('a differential file gets a note, and a name that ends in a number does not', () => {
  const report = (input) => succeed([pinspect, 'report', '-'], { input }).stdout;
  assert.match(report('a;b 1 2\na;c 0 3\n'), /ends in two numbers/);
  assert.doesNotMatch(report('worker 1 2\na;c 3\n'), /ends in two numbers/);
});

test('a profile of zeros is not blamed on the sampling interval', () => {
  assert.match(run([pinspect, 'export', '-f', 'collapsed', '-'], { input: 'a;b 0' }).stderr, /all its counts are 0/);
});

test('our own pprof comes back with its stacks, threads and states', () => {
  for (const [name, event, ...args] of [['version1', 'cpu', '--threads'], ['version1', 'cpu', '--metric', 'ns'],
    ['version1', 'page-faults'], ['waiting', 'wall', '--state', 'sleeping']]) {
    const expected = collapsed(readFileSync(fixture(name)), '-e', event, ...args);
    const packed = pprofOf(name, '-e', event);
    for (const input of [packed, gunzipSync(packed)]) assert.deepEqual(collapsed(input, ...args), expected);
  }
});

test('a profile that Go wrote has the totals that Go reads', () => {
  const cwd = newFolder();
  writeFileSync(join(cwd, 'in.pb.gz'), pprofOf('version1'));
  succeed(['go', 'tool', 'pprof', '-symbolize=none', '-proto', '-output', 'out.pb.gz', 'in.pb.gz'], { cwd });
  assert.deepEqual(collapsed(readFileSync(join(cwd, 'out.pb.gz'))), collapsed(readFileSync(fixture('version1'))));
});
