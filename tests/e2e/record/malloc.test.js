// The events malloc and leaks, against programs that know what they allocate.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { java, jdks, messages, needsPerf, pinspect, program, run, succeed, testEngines } from '../support/harness.js';
import { assertNear, Profile, record, sum } from '../support/profile.js';
import { recordRunning, whileRunning } from '../support/running.js';

const KEEPERS = ['keep_malloc', 'keep_calloc', 'keep_new', 'keep_aligned', 'keep_mapping'];
const options = ['-e', 'cpu,malloc'];

/** Gives the megabytes under a function. */
function megabytesOf(profile, event) {
  const stacks = [...profile.read('export', '-e', event, '-f', 'collapsed', '--metric', 'bytes').matchAll(/^(.*) (\d+)$/gm)];
  assert.deepEqual(stacks.filter(([stack]) => /^\[(broken|truncated).*(keep_|tidy)|pi_block_sample/.test(stack)), []);
  return (name) => sum(stacks.filter(([, stack]) => stack.includes(name)).map(([, , bytes]) => bytes / 1e6));
}

function assertBlocks(profile) {
  const [allocated, leaked] = ['malloc', 'leaks'].map((event) => megabytesOf(profile, event));
  assert.equal(profile.stdout, 'refused\n');
  for (const name of KEEPERS) assertNear(leaked(name), 40, 2.5, `MB of ${name}`);
  assertNear(allocated('tidy') - allocated('tidy_elsewhere'), 40, 3, 'MB of tidy');
  assertNear(allocated('tidy_elsewhere'), 40, 3, 'MB of tidy_elsewhere');
  assert.ok(leaked('tidy') < 1);
  // Each of these is sampled by chance alone.
  assertNear(leaked('keep_one'), 40, 16, 'MB of short threads');
}

testEngines('each way of allocating has its bytes, and what is freed is no leak', (engine) =>
  assertBlocks(record({ engine, options }, [program('blocks')])));

test('the same under jemalloc', () =>
  assertBlocks(record({ options }, [program('blocks')], { env: { ...process.env, LD_PRELOAD: 'libjemalloc.so.2' } })));

test('the same if the command itself chooses that allocator', () =>
  assertBlocks(record({ options }, ['env', 'LD_PRELOAD=libjemalloc.so.2', program('blocks')])));

test('a child of fork has only its own blocks, also behind a shell', () =>
  assertBlocks(record({ options }, ['sh', '-c', '"$0" fork; true', program('blocks')])));

test('a program that cannot take the library is refused, and so is a running native one', needsPerf, async () => {
  const profile = new Profile({ options });
  const refused = run(profile.recording([program('spin_static'), '1']));
  assert.deepEqual([refused.status, /malloc cannot be sampled.*static/.test(refused.stderr)], [1, true]);
  await whileRunning(['sh', '-c', 'echo "ready $$"; read line; true'], ({ programPid }) =>
    assert.match(messages(run([pinspect, 'record', ...profile.options, '-p', `${programPid}`]).stderr)[0], /malloc needs a command/));
});

for (const jdk of jdks) {
  test(`a running JVM has whole Java stacks, and gets its own malloc back [${jdk.name}]`, () =>
    whileRunning(java(jdk, ...jdk.version >= 21 ? ['-XX:+EnableDynamicAgentLoading'] : [], 'Troubles', 'native_growth'), ({ programPid: pid }) => {
      for (let i = 0; i < 2; i++) {
        const profile = recordRunning(pid, { seconds: 1.5, event: 'malloc', interval: 1 << 16 });
        const [allocated, leaked] = ['malloc', 'leaks'].map((event) => megabytesOf(profile, event));
        assertNear(allocated('Troubles.compress') / allocated('Troubles.archive'), 3, 1.5, 'the ratio of the bytes');
        assertNear(leaked('Troubles.archive;Troubles.openDeflater') / allocated('Troubles.archive'), 0.85, 0.15, 'the part that is old');
        assert.equal(leaked('Troubles.compress'), 0);
      }
    }));
}

test('each rotated file has the leaks so far', () => {
  const folder = new Profile().file;
  succeed([pinspect, 'record', '-e', 'malloc', '--rotate', '3s', '-o', folder, '--', ...java(jdks[0], 'Troubles', 'native_growth', '7')]);
  const files = succeed(['sh', '-c', 'ls "$0"/*', folder]).stdout.trim().split('\n');
  const leaked = files.map((file) => megabytesOf(Object.assign(new Profile(), { file }), 'leaks')('Troubles.archive'));
  assert.ok(leaked.length >= 3 && leaked.every((each, i) => each >= (leaked[i - 1] ?? 1)), `${leaked}`);
  assert.equal(megabytesOf(Object.assign(new Profile(), { file: folder }), 'leaks')('Troubles.archive'), leaked.at(-1));
});

const harmCases = [['own_signals', 'cancel'], ['own_signals', 'every-signal'], ['spin_asan', '50'], ['own_allocator'], ['short_threads'], ['eventful'],
  ['alignment_check'], ['redirects'], ['latecomers', 'main-thread-ends']];

for (const [name, ...args] of harmCases) {
  test(`${[name, ...args].join(' ')} passes its own checks with every block sampled`, () => {
    record({ event: 'malloc', interval: 1000 }, [program(name), ...args]);
  });
}
