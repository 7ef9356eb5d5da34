// libem through its example, and under ThreadSanitizer.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { inProject, newFolder, program, run, succeed } from '../support/harness.js';
import { record } from '../support/profile.js';

const tiny = inProject('build/examples/tiny');
const example = (name) => inProject(`em/examples/tiny/programs/${name}.tiny`);

function saved(name, text) {
  const file = join(newFolder(), name);
  writeFileSync(file, text);
  return file;
}

const eager = () => saved('eager.emconf',
  readFileSync(inProject('em/examples/tiny/client.emconf'), 'utf8').replace('entryThreshold=200000', 'entryThreshold=50'));

test('libem needs only glibc, and exports only its calls', () => {
  const library = inProject('build/lib/libem.so');
  assert.deepEqual(succeed(['readelf', '-d', library]).stdout.match(/(?<=NEEDED.*\[)lib.*(?=\])/g),
    ['libdl.so.2', 'libpthread.so.0', 'libc.so.6']);
  const declared = readFileSync(inProject('include/em_vm.h'), 'utf8').match(/(?<=^\w.*[ *])em_\w+(?=\()/gm);
  assert.deepEqual(succeed(['nm', '-D', '--defined-only', library]).stdout.match(/(?<= T )\w+/g).sort(), declared.sort());
});

test('racing threads are clean under ThreadSanitizer', () => {
  // Its shadow memory does not fit beside every random layout.
  assert.doesNotMatch(succeed(['setarch', '-R', program('em_races')]).stderr, /ThreadSanitizer/);
});

test('the short examples print their known answers', () => {
  assert.equal(succeed([tiny, example('calendar')]).stdout, '688\n');
  assert.equal(succeed([tiny, '-Dem.properties=server', example('numbers')]).stdout,
    `${[21, 42, 184756, 64, 1234, 987654321, 2 ** 40 + 128].join('\n')}\n`);
});

test('each tier, and a change between them, computes what BigInt does', () => {
  const operations = ['*', '/', '%', '+', '-', '<<', '>>', '&', '^', '|', '<', '<=', '>', '>=', '==', '!='];
  const apply = (a, operation, b) => BigInt.asUintN(64, BigInt(
    new Function('a', 'b', `return a ${operation} b`)(a, ['<<', '>>'].includes(operation) ? b & 63n : b)));
  const large = 2n ** 63n + 2n ** 32n + 5n;
  // The divisor is the same for long enough to be compiled in, and then it changes.
  const pairs = Array.from({ length: 80 }, (_, i) =>
    [apply(BigInt(i), '*', 0x9e3779b97f4a7c15n), i < 60 ? 1000003n : apply(BigInt(i), '<<', BigInt(i)) | 1n]);
  const file = saved('all.tiny', `fn all(a, b) {
    ${operations.map((it) => `print a ${it} b print a ${it} ${large} print ${large} ${it} b print 7 ${it} b`).join('\n')} }
    fn main() { ${pairs.map(([a, b]) => `x = all(${a}, ${b})`).join('\n')} x = all(1, 0) }`);
  const expected = pairs.flatMap(([a, b]) =>
    operations.flatMap((it) => [apply(a, it, b), apply(a, it, large), apply(large, it, b), apply(7n, it, b)]));
  for (const config of ['baseline', 'optimiser', eager()]) {
    const { status, stdout, stderr } = run([tiny, `-Dem.properties=${config}`, file]);
    assert.deepEqual(stdout.split('\n').slice(0, expected.length).map(BigInt), expected, config);
    assert.deepEqual([status, stderr], [1, 'tiny: all divides by zero\n']);
  }
});

test('generated code counts exactly, and the manager says why a method has its tier', () => {
  const file = saved('count.tiny', `fn spin(n) { while n { n = n - 1 } }
    fn main() { i = 0 while i < 60 { x = spin(3) i = i + 1 } }`);
  const { stderr } = succeed([tiny, `-Dem.properties=${eager()}`, '--explain', file]);
  assert.match(stderr, /counting compiled it\nheat found it hot: 50 entries \(threshold 50\), 147 backedges .*\noptimised compiled it\n== main/);
  assert.match(stderr, /chain once accepts it by the filter \+\.main\( on line 6\nplain compiled it/);
});

test('a recording names methods with their tier, and has a span for each compilation', () => {
  const profile = record({ options: ['-e', 'cpu,itt'] }, [tiny, example('collatz')]);
  assert.equal(profile.stdout, '837799\n524\n');
  assert.ok(profile.total('steps [optimised]') > 0.5 * profile.total('main [plain]'), profile.describe());
  assert.ok(profile.total('main [plain]') > 0, profile.describe());
  const spans = JSON.parse(profile.read('export', '-f', 'chrome')).traceEvents.filter(({ name }) => /^compile /.test(name));
  assert.deepEqual(spans.map(({ name, args }) => `${name}: ${args.metadata.method}`),
    ['compile plain: main', 'compile counting: steps', 'compile optimised: steps']);
  assert.match(spans[2].args.metadata.reason, /^heat found it hot: \d+ entries/);
});
