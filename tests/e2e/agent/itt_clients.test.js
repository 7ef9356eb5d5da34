// Debian's libraries, unmodified; Java; and the stacks inside chosen tasks.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { recordItt, runAlone } from '../support/annotated.js';
import { javaWithApi } from '../support/facility.js';
import { jdks, needs, needsPerf, pinspect, program, succeed } from '../support/harness.js';

const withSync = ['-e', 'itt', '--itt-sync'];
const count = (recording, type, fields = {}) => recording.records(type)
  .filter((record) => Object.entries(fields).every(([key, value]) => record[key] === value)).length;

test('oneDNN gives a task for each thread of each run', () => {
  const command = [program('itt_onednn'), '10'];
  const counts = (env) => Object.values(recordItt(command, { env: { OMP_NUM_THREADS: '2', ...env } }).counts());
  assert.deepEqual(counts({}), [20]);
  assert.deepEqual(counts({ ONEDNN_ITT_TASK_LEVEL: '1' }), [10]);
});

test('oneDNN\'s generated kernel has its name and its callers', () => {
  const recording = recordItt([program('itt_onednn'), '1500'], { options: ['-e', 'cpu,itt'], env: { OMP_NUM_THREADS: '1' } });
  const weigh = recording.weigher();
  assert.ok(weigh('jit_uni_kernel') > weigh() / 3, `${weigh('jit_uni_kernel')} of ${weigh()}`);
  assert.ok(weigh('[broken];jit_uni_kernel') < weigh('jit_uni_kernel') / 10);
});

test('oneTBB describes a parallel_for and a flow graph', () => {
  // The worker thread adds one of each, if it starts before the program ends.
  const assertMade = (found, byMain) => assert.ok(found === byMain || found === byMain + 1, `${found}`);
  const loop = recordItt([program('itt_tbb'), 'for'], { options: withSync });
  assertMade(count(loop, 'entity', { action: 'group' }), 3);
  assertMade(count(loop, 'entity', { action: 'create' }), 3);
  assertMade(count(loop, 'sync', { action: 'create' }), 257);
  assert.ok(count(loop, 'sync', { action: 'acquired' }) >= 1000);
  assert.ok(count(loop, 'task_begin') >= 1);

  const graph = recordItt([program('itt_tbb')]);
  assert.ok(count(graph, 'task_begin', { kind: 'nested' }) >= 200);
  assert.equal(count(graph, 'task_begin', { kind: 'region' }), 200);
  assertMade(count(graph, 'entity', { action: 'group' }), 11);
  assert.equal(count(graph, 'relation'), 3);
});

test('libomp gives a frame for each parallel region and barrier, and names its threads', () => {
  const recording = recordItt([program('itt_openmp')], { options: withSync });
  assert.equal(count(recording, 'task_begin', { kind: 'frame' }), 20);
  assert.equal(count(recording, 'metadata'), 20);
  assert.equal(recording.records('thread').filter(({ name }) => name.startsWith('OMP ')).length, 2);
  assert.ok(count(recording, 'sync', { action: 'acquired' }) >= 2000);
  const plain = recordItt([program('itt_openmp')], { env: { KMP_FORKJOIN_FRAMES_MODE: '0' } });
  assert.deepEqual(Object.values(plain.counts()), [10]);
  assert.match(Object.keys(plain.counts())[0], /^main\$omp\$parallel:2@.*openmp\.c:\d+:1 \(frame\)$/);
});

test('generated code has the name that it had when it was sampled', () => {
  const weigh = recordItt([program('itt_jit')], { options: ['-e', 'cpu,itt'] }).weigher();
  for (const name of ['first', 'second'])
    assert.ok(Math.abs(weigh(`;${name} `) / weigh() - 0.5) < 0.15, `${name}: ${weigh(`;${name} `)} of ${weigh()}`);
});

for (const [engine, options] of [['perf', needsPerf], ['timer', {}]]) {
  test(`--slower-than p99 finds the slow path of 1 request in 100 [${engine}]`, options, () => {
    const recording = recordItt([program('itt_server')], { options: ['-e', 'itt,cpu,wall', '--engine', engine] });
    const slow = ['--task', 'Request', '--slower-than', 'p99'];
    const all = recording.weigher('-e', 'cpu');
    assert.ok(all('usual_path') > all('slow_path'));

    const report = recording.read('report', ...slow);
    assert.match(report, /^Tasks +4 of 400 named Request slower than p99 /m);
    assert.match(report, /^Event +wall/m);
    const cpu = recording.weigher('-e', 'cpu', ...slow), wall = recording.weigher(...slow);
    assert.ok(cpu('slow_path') >= 0.95 * all('slow_path'));
    for (const weigh of [cpu, wall]) assert.equal(weigh('usual_path') + weigh('between_requests'), 0);
    // Half of the least that they take, in ticks of 10 ms. A busy machine makes both longer.
    assert.ok(wall('slow_path') >= 12 && wall('slow_wait') >= 30, `${wall('slow_path')}, ${wall('slow_wait')}`);
    assert.equal(recording.weigher('--task', 'look*')('slow_path'), 0);
    assert.equal(recording.weigher('-e', 'cpu', '--task', 'request')('between_requests'), 0);

    assert.deepEqual(recording.counts(...slow), { 'request [server]': 4 });
    assert.deepEqual(recording.events(...slow).filter(({ ph }) => ph === 'X').map(({ name }) => name).join(' '),
      'lookup request '.repeat(4).trim());
    assert.match(recording.read('report', '--slower-than', '1h'), /No samples: no task was that slow/);
    const piped = succeed(['sh', '-c', 'cat | "$@"', 'sh', pinspect, 'report', ...slow, '-'], { input: readFileSync(recording.file) });
    assert.equal(piped.stdout, report);
  });
}

const javaCounts = { 'wanted é😀 [java]': 10, 'other [java]': 10, 'inner [java]': 140 };

function checkJava(jdk, threads) {
  const recording = recordItt(javaWithApi(jdk, '-XX:TieredStopAtLevel=1', 'IttTasks', threads), { options: ['-e', 'itt,cpu'] });
  const { 'GC pause [JVM] (gc)': pauses, ...tasks } = recording.counts();
  assert.equal(recording.stdout, 'true\n');
  assert.deepEqual(tasks, javaCounts);
  assert.ok(pauses >= 1);
  const report = recording.read('report', '-e', 'itt');
  assert.match(report, /^ +20 {2}done \[java\]$/m);
  assert.match(report, /^ +21 +0 +20 +0 .* left \[java\]$/m);
  assert.doesNotMatch(report, /Unbalanced/);

  const all = recording.weigher(), wanted = recording.weigher('--task', 'wanted*');
  assert.ok(all('wantedWork') > 0 && all('otherWork') > 0);
  assert.equal(wanted('wantedWork'), all('wantedWork'));
  assert.equal(wanted('otherWork'), 0);
  return recording;
}

test('Java: tasks, markers, counters and GC', () => {
  checkJava(jdks[0], 'platform');
});

test('Java: tasks follow virtual threads', needs(jdks.at(-1).version >= 21, 'needs JDK 21'), () => {
  const names = checkJava(jdks.at(-1), 'virtual').events().filter(({ name }) => name === 'thread_name');
  assert.equal(names.filter(({ args }) => args.name.startsWith('virtual thread #')).length, 20);
});

test('Java: with the collector alone, and with none', () => {
  const command = javaWithApi(jdks[0], 'IttTasks', 'platform');
  assert.equal(runAlone(command).recordings[0].counts()['inner [java]'], 140);
  assert.deepEqual(succeed(command), { status: 0, stdout: 'false\n', stderr: '' });
});
