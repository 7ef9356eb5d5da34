// Collapsed stacks and pprof in place of a recording.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync, gzipSync } from 'node:zlib';
import { inProject, newFolder, pinspect, run, succeed } from '../support/harness.js';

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

function varint(number) {
  const rest = BigInt.asUintN(64, BigInt(number));
  return rest < 128n ? [Number(rest)] : [Number(rest & 127n) | 128, ...varint(rest >> 7n)];
}

/** Protobuf from [field, value] pairs, where a value is a number, a string or more pairs. */
const message = (pairs) => pairs.flatMap(([field, value]) => {
  if (typeof value === 'number') return [field << 3, ...varint(value)];
  const bytes = typeof value === 'string' ? [...Buffer.from(value)] : message(value);
  return [field << 3 | 2, ...varint(bytes.length), ...bytes];
});

/** `rows` has the values of stacks of one frame, by its name. */
function pprofWith({ types, period = 0, rows }) {
  const strings = [''];
  const string = (text) => strings.push(text) - 1;
  return gzipSync(Buffer.from(message([
    ...types.map((type) => [1, type.split('/').map((part, i) => [i + 1, string(part)])]),
    ...Object.entries(rows).flatMap(([name, values], i) => [
      [2, [[1, i + 1], ...values.map((value) => [2, value])]],
      [4, [[1, i + 1], [4, [[1, i + 1]]]]], [5, [[1, i + 1], [2, string(name)]]]]),
    ...strings.map((text) => [6, text]), [12, period]])));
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
  for (const bad of ['main;f', 'main;f -1', 'main;f 1,5', 'main;f 12x', 'main;f 1e', 'main;f 0x10', 'main;f inf', 'main;f .']) {
    assertRefused(`a 1\r\n\r\n${bad}\r\nb 2\r\n`, /standard input: line 3: ends in '.*', not in a space and a count/);
  }
  assertRefused(gzipSync('a 1\nb 99999999999999999999999\n'), /line 2: the values add up to more than/);
  assertRefused(`a 1\n${'f;'.repeat(600_000)}g 1\n`, /line 2: a stack has more than 524288 frames/);
  assertRefused('\n\n', /holds no stacks/);
  assertRefused(gzipSync(CLEAN).subarray(0, -9), /gzip data is cut short/);
  assertRefused(Buffer.concat([gzipSync(CLEAN), Buffer.from(CLEAN)]), /gzip data is damaged/);
  assertRefused(gzipSync(readFileSync(fixture('version1'))), /gunzip it first/);
  assertRefused(gunzipSync(pprofOf('version1')).subarray(0, -3), /pprof data is cut short or damaged/);
});

test('counts may have fractions and exponents', () => {
  assert.deepEqual(collapsed('a 3\nb 1.5\nb 0.25\nc 1.2e+06\nd 5E-4\n'), ['a 3', 'b 1.75', 'c 1200000', 'd 0.0005']);
  assert.deepEqual(collapsed('a 0.30000000000000004\nb 9007199254\n'), ['a 0.3', 'b 9007199254']);
  const { stdout } = succeed([pinspect, 'report', '-'], { input: 'main;a 1.5\nmain;b 2.5\n' });
  assert.match(stdout, /a sample here is 0\.1 of a count[^]*^ 62\.50% .* b$/m);
  const whole = join(newFolder(), 'whole');
  writeFileSync(whole, 'a 2\n');
  assert.deepEqual(collapsed('a 0.5\n', whole), ['a 2.5']);
  assertRefused('a 1e15\nb 0.001\n', /more than 2\^53/);
});

test('of two counts the second is taken, unless a line shows that names end in numbers', () => {
  const report = (input) => succeed([pinspect, 'report', '-'], { input }).stdout;
  assert.deepEqual(collapsed('a;work 3 5\nb;work 4.5\t6\na;work 0 1\n'), ['a;work 6', 'b;work 6']);
  assert.match(report('a;b 1 2\na;c 0 3\n'), /ends in two numbers/);
  assert.deepEqual(collapsed('worker 1 2\na;c 3\nworker 2 4\n'), ['a;c 3', 'worker 1 2', 'worker 2 4']);
  assert.doesNotMatch(report('worker 1 2\na;c 3\n'), /ends in two numbers/);
  assertRefused(`${`${'f'.repeat(1000)} 1 2\n`.repeat(20_000)}f 1\n`, /line 20001: has one count/);
});

test('a blank frame is a frame, and its caller does not get its samples', () => {
  assert.deepEqual(collapsed('main;  3\nmain 2\nmain; 4\n;main;;f 1\n'),
    ['main 6', 'main;[unnamed] 3', 'main;[unnamed];f 1']);
});

test('negative values matter only in the column that is read', () => {
  const input = pprofWith({ types: ['alloc_space/bytes', 'inuse_space/bytes'], rows: { a: [700, -300], b: [50, 50] } });
  assert.deepEqual(collapsed(input, '-e', 'alloc_space'), ['a 700', 'b 50']);
  assertRefused(input, /inuse_space has negative values; .*, or choose -e alloc_space$/m);
});

test('pprof files of different periods add up by time', () => {
  const profile = (period, rows) => pprofWith({ types: ['cpu/nanoseconds'], period, rows });
  const other = join(newFolder(), 'other');
  writeFileSync(other, profile(1e7, { b: [5e7] }));
  assert.deepEqual(collapsed(profile(1e6, { a: [47e6] }), other), ['a 47', 'b 50']);
  assert.deepEqual(collapsed(profile(1, { a: [47] }), other), ['a 47', 'b 50000000']);
  assert.match(succeed([pinspect, 'report', '-', other], { input: 'a 1' }).stderr,
    /standard input counts samples and .* counts cpu, which do not add up/);
});

test('the legacy formats of pprof are named, with the way to convert them', () => {
  const cpu = Buffer.from(BigUint64Array.of(0n, 3n, 0n, 10000n, 0n, 1n, 1n, 4096n, 0n, 1n, 0n).buffer);
  for (const input of [cpu, gzipSync(cpu), 'heap profile: 1: 8 [1: 8] @ heap/1048576\n', 'goroutine profile: total 4\n',
    '--- mutex:\ncycles/second=1\n']) assertRefused(input, /legacy format of pprof; .*go tool pprof -proto/);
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
