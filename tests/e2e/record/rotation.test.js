// `record --rotate` and `--keep`.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  java, jdks, messages, needsKernel, needsPerf, newFolder, pinspect, program, run, startUntilReady,
  succeed, testEngines,
} from '../support/harness.js';
import { assertNear, Profile, record, sum } from '../support/profile.js';
import { needsCgroup, until, whileRunning, withCgroup } from '../support/running.js';

const FINISHED = /^pinspect-\d{8}T\d{6}\.\d{3}Z\.data$/;
const quickly = ['--rotate', '100ms'];
const steady = [program('server'), 'steady'];

const namesIn = (folder) => (fs.existsSync(folder) ? fs.readdirSync(folder).sort() : []);
const finishedIn = (folder) => namesIn(folder).filter((name) => FINISHED.test(name));
const sizeOf = (folder, name) => fs.statSync(join(folder, name), { throwIfNoEntry: false })?.size;
const recordInto = (folder, ...args) => [pinspect, 'record', '-o', folder, ...args];

/** Each file of a folder that is finished, to be read alone. */
function partsOf({ file: folder }) {
  assert.deepEqual(namesIn(folder), finishedIn(folder));
  return namesIn(folder).map((name) => Object.assign(new Profile(), { file: join(folder, name) }));
}

async function untilMoreFiles(folder, count) {
  const latest = finishedIn(folder).at(-1) ?? '';
  await until(() => finishedIn(folder).filter((name) => name > latest).length >= count,
    `${count} more files are finished`);
}

/** Records what is running until the body is done, and ends that as systemd would. */
async function whileRecording(profile, target, body) {
  const recorder = spawn(pinspect, ['record', ...profile.options, ...target], { stdio: 'ignore' });
  const ended = once(recorder, 'exit');
  try {
    await untilMoreFiles(profile.file, 1);
    await body();
  } finally {
    recorder.kill('SIGTERM');
  }
  assert.deepEqual(await ended, [0, null]);
}

/** Every file is complete and has its own names, and together they make the folder's totals. */
function assertPartsAddUp(profile) {
  const parts = partsOf(profile);
  const infos = parts.map((part) => part.info());
  const whole = profile.info();
  assert.ok(parts.length >= 2 && whole.complete && infos.every(({ complete }) => complete));
  // What is live is a state: the latest file's stands for all.
  const samplesOf = ({ events }) => sum(events.filter(({ name }) => name !== 'live').map(({ samples }) => samples));
  assert.equal(sum(infos.map(samplesOf)), samplesOf(whole), 'samples');
  for (const total of ['lost', 'kernel_cpu_ns', 'capture_ns', 'recorder_cpu_ns'])
    assert.equal(sum(infos.map((info) => info[total] ?? 0)), whole[total], total);
  for (const [i, info] of infos.entries()) {
    assert.ok(i === 0 || info.start_realtime_ns > infos[i - 1].start_realtime_ns);
    assert.deepEqual(info.events.map(({ name }) => name), whole.events.map(({ name }) => name));
  }
  for (const part of parts.slice(-2)) {
    for (const grouping of ['--threads', '--processes'])
      assert.doesNotMatch(run([pinspect, 'export', '-f', 'collapsed', grouping, part.file]).stdout, /^\[[tp]id=/m);
  }
  return infos;
}

testEngines('each sample is in exactly one file, and each file stands alone', (engine) => {
  const profile = record({ engine, options: quickly }, [program('spin'), '500']);
  const infos = assertPartsAddUp(profile);
  const samples = profile.records('sample');
  assert.equal(sum(samples.map(({ weight }) => weight)), Number(/(\d+) samples/.exec(profile.stderr)[1]));
  assert.equal(new Set(samples.map((sample) => sample.time_ns)).size, samples.length);
  profile.assertTimes(profile.truth);
  profile.assertCalledThrough('_start', 'main', 'spin');
  assertNear(profile.info().kernel_cpu_ns / 1e6, profile.truth[0][1], 100, 'CPU time');
  assert.equal(infos.at(-1).exit_status, 0);
  assert.equal(new Set(infos.map(({ notes }) => notes.join())).size, 1);
});

test('the CPU time of short processes is in the file of its time', needsPerf, () => {
  const script = `for i in $(seq 40); do ${program('spin')} 5; done; times; exec sleep 0.5`;
  const profile = new Profile({ engine: 'outside', options: quickly });
  const { stdout } = succeed(profile.recording(['bash', '-c', script]));
  const ms = sum([...stdout.matchAll(/0m([\d.]+)s/g)].map(([, seconds]) => 1000 * seconds));
  const infos = partsOf(profile).map((part) => part.info());
  assertNear(sum(infos.map((info) => info.kernel_cpu_ns)) / 1e6, ms, ms / 5, 'CPU time');
  assert.ok(infos.at(-1).kernel_cpu_ns / 1e6 < ms / 3);
});

test('tasks, hooks and system calls are counted exactly', needsKernel, () => {
  const rotating = (events) => ({ options: ['-e', `cpu,${events}`, ...quickly] });
  const tasks = record(rotating('itt'), [program('itt_server')]);
  const table = tasks.read('report', '-e', 'itt');
  assert.match(table, /^ *400 .* request \[server\]$/m);
  assert.doesNotMatch(table, /Unbalanced/);

  const calls = record(rotating('hooks,syscalls,page-fault-log,mappings'), [program('trace_calls'), 'work']);
  assertPartsAddUp(calls);
  assert.deepEqual(calls.records('hook').map(({ minor }) => minor), [1, 2, 3, 4, 5, 6]);
  const missing = 500 - calls.records('syscall').filter(({ name }) => name === 'getsid').length;
  assert.ok(missing >= 0 && missing <= calls.info().lost);
});

test("a running JVM's files each have its names, code, waits, allocations and locks", needsKernel, () =>
  whileRunning(java(jdks.at(-1), '-XX:+EnableDynamicAgentLoading', 'Contended'), async ({ programPid }) => {
    const events = ['-e', 'cpu,wall,sched,alloc,lock', '-i', 'alloc=4k', '--jit-code', 'all'];
    const profile = new Profile({ options: [...events, '--rotate', '400ms'] });
    await whileRecording(profile, ['-p', `${programPid}`], () => untilMoreFiles(profile.file, 4));
    const infos = assertPartsAddUp(profile);
    const later = partsOf(profile).slice(1);
    const collapsed = (event) =>
      later.map((part) => part.read('export', '-f', 'collapsed', '-e', event)).join('');
    for (const event of ['cpu', 'wall', 'alloc', 'lock'])
      assert.match(collapsed(event), /java\.lang\.Thread\.run;.*Contended\./, event);
    const asleep = profile.records('sample').filter(({ event, frames }) =>
      event === 1 && frames.some(({ name }) => name === 'Contended.main'));
    const seconds = sum(asleep.map(({ weight }) => weight)) * infos[0].events[1].interval / 1e9;
    const recorded = profile.info().duration_ns / 1e9;
    assert.ok(seconds <= recorded + 0.05 && seconds >= (recorded - infos[0].duration_ns / 1e9) * 0.9,
      `main waited for ${seconds} of ${recorded} s`);
    for (const part of later) {
      const kept = new Set(part.records('code').map(({ number }) => number));
      const used = part.records('sample').filter(({ code }) => code);
      assert.ok(used.filter(({ code }) => kept.has(code)).length >= used.length / 2);
    }
  }));

test('-a rotates until SIGTERM, and its folder can be read meanwhile', { ...needsKernel, ...needsCgroup }, () =>
  withCgroup(({ name, enter }) => whileRunning([...enter, program('server'), 'spawning'], async () => {
    const profile = new Profile({ options: ['--rotate', '200ms'] });
    await whileRecording(profile, ['--cgroup', name], async () => {
      const count = finishedIn(profile.file).length;
      await until(() => {
        assert.equal(succeed([pinspect, 'report', profile.file]).stderr, '');
        return finishedIn(profile.file).length >= count + 5;
      }, 'five more files are finished');
    });
    const infos = assertPartsAddUp(profile);
    profile.assertCalledThrough('main', 'in_child');
    const whole = profile.info();
    assertNear(whole.sampled_cpu_ns / whole.kernel_cpu_ns, 1, 0.25, 'sampled over counted time');

    const boundary = `@${(infos[2].start_realtime_ns / 1e9 + 0.05).toFixed(3)}`;
    const selected = (option) => JSON.parse(profile.read('info', '--json', option, boundary)).selected_samples;
    assert.equal(selected('--until') + selected('--since'), whole.samples);
  })));

test("--keep deletes the oldest of rotation's files, and nothing else", async () => {
  const folder = newFolder();
  const others = ['.pushed', 'old.data', 'pinspect-20200101T000000.000Z.data.bak', 'pinspect-1.data'];
  const earlier = ['pinspect-20200101T000000.000Z.data', 'pinspect-20200101T000100.000Z.data.part'];
  for (const name of [...others, ...earlier]) fs.writeFileSync(join(folder, name), 'text');
  const running = await startUntilReady(recordInto(folder, ...quickly, '--keep', '500ms', '--', ...steady));
  await untilMoreFiles(folder, 2);
  const first = finishedIn(folder).find((name) => name > earlier[1]);
  await until(() => !namesIn(folder).includes(first), 'the first file is deleted');
  assert.equal((await running.finish()).status, 0);
  assert.deepEqual(namesIn(folder).filter((name) => !FINISHED.test(name)), others.sort());
  assert.ok(finishedIn(folder).length <= 9 && finishedIn(folder)[0] > first);
});

test('sizes limit a file and the folder', async () => {
  const folder = newFolder();
  const big = ['pinspect-20200101T000000.000Z.data', 'pinspect-20200101T000100.000Z.data'];
  for (const name of big) fs.writeFileSync(join(folder, name), Buffer.alloc(700 << 10));
  const running = await startUntilReady(recordInto(folder, '--rotate', '1KB', '--keep', '1M', '--', ...steady));
  await untilMoreFiles(folder, 2);
  await running.finish();
  const [left, ...made] = finishedIn(folder);
  assert.equal(left, big[1]);
  for (const name of made.slice(0, -1)) assert.ok(sizeOf(folder, name) >= 1024);
});

test('a file from a clock that was ahead does not stop --keep', async () => {
  const folder = newFolder();
  const ahead = 'pinspect-20990101T000000.000Z.data';
  fs.writeFileSync(join(folder, ahead), 'text');
  fs.utimesSync(join(folder, ahead), new Date('2099-01-01'), new Date('2099-01-01'));
  const running = await startUntilReady(recordInto(folder, ...quickly, '--keep', '200ms', '--', ...steady));
  const [first, third] = ['001', '003'].map((ms) => ahead.replace('.000Z', `.${ms}Z`));
  await until(() => namesIn(folder).at(-1) > third && !namesIn(folder).includes(first), 'the first file is deleted')
    .finally(() => running.finish());
  assert.equal(namesIn(folder)[0], ahead);
});

test('a file is not as large as all that may be kept', async () => {
  const folder = newFolder();
  const running = await startUntilReady(recordInto(folder, '--rotate', '8KB', '--keep', '8KB', '--', ...steady));
  await until(() => finishedIn(folder).some((name) => sizeOf(folder, name) < 8000), 'a smaller file is finished')
    .finally(() => running.finish());
});

test('copies of a file count once, and the longest is read', () => {
  const profile = record({ options: quickly }, [program('spin'), '300']);
  const copies = newFolder();
  for (const name of namesIn(profile.file)) {
    const bytes = fs.readFileSync(join(profile.file, name));
    fs.writeFileSync(join(copies, `${name}.part`), bytes.subarray(0, -1));
    fs.writeFileSync(join(copies, name), bytes);
  }
  for (const folders of [[copies], [copies, profile.file]]) {
    const { files, samples, complete } = JSON.parse(succeed([pinspect, 'info', '--json', ...folders]).stdout);
    assert.deepEqual([files, samples, complete], [namesIn(profile.file).length, profile.info().samples, true]);
  }
  const unread = join(copies, namesIn(copies)[1]);
  assert.match(run([pinspect, 'export', '-f', 'pprof', '-o', unread, copies]).stderr, /one of the recordings/);
});

test('a killed recorder leaves a file that counts, and that the next one finishes', async () => {
  const folder = newFolder();
  const running = await startUntilReady(recordInto(folder, '--rotate', '1h', '--', ...steady));
  const info = () => JSON.parse(run([pinspect, 'info', '--json', folder]).stdout || '{}');
  await until(() => info().samples > 0, 'samples are written');
  const [name] = namesIn(folder);
  assert.match(name, /\.data\.part$/);
  assert.equal(run(['flock', '-ns', join(folder, name), 'true']).status, 1);
  assert.match(run(recordInto(folder, ...quickly, '--', 'true')).stderr, /another pinspect is recording/);
  running.child.kill('SIGKILL');
  await running.finish();

  const { samples, warnings } = info();
  assert.match(warnings.join(), /has no end|cut short/);
  succeed(recordInto(folder, ...quickly, '--', 'true'));
  assert.deepEqual(namesIn(folder), finishedIn(folder));
  assert.equal(namesIn(folder)[0], name.replace('.part', ''));
  assert.ok(info().samples >= samples);
});

test('a full disk costs only its time, which is counted, and a removed folder comes back', async () => {
  const profile = new Profile({ options: quickly });
  const folder = profile.file;
  const running = await startUntilReady(profile.recording(steady));
  let said = '';
  running.child.stderr.on('data', (text) => (said += text));
  const limit = (size) => succeed(['prlimit', `--pid=${running.child.pid}`, `--fsize=${size}:`]);
  await untilMoreFiles(folder, 2);
  const before = finishedIn(folder).map((name) => [name, sizeOf(folder, name)]);
  limit(10);
  await until(() => said.includes('File too large'), 'writing fails');
  limit('unlimited');
  await until(() => said.includes('written again'), 'writing works');
  await untilMoreFiles(folder, 1);
  fs.renameSync(folder, `${folder}.moved`);
  await untilMoreFiles(folder, 1);
  const { status, stderr } = await running.finish();
  assert.deepEqual([status, messages(stderr).length], [0, 3], stderr);

  const info = JSON.parse(succeed([pinspect, 'info', '--json', `${folder}.moved`, folder]).stdout);
  for (const [name, size] of before) assert.equal(sizeOf(`${folder}.moved`, name), size);
  assert.match(info.notes.join(), /Nothing could be written from .*File too large/);
  assert.ok(info.lost > 0 && stderr.includes(`${info.samples} samples written to ${folder} (${info.lost} lost`));
  assertNear((info.samples + info.lost) * 1e6 / info.kernel_cpu_ns, 1, 0.25, 'due over counted time');
});

test('what cannot work is refused, and leaves nothing behind', () => {
  const cwd = newFolder();
  for (const [args, message] of [
    [['--rotate', '60'], /'60' is neither a time/],
    [['--rotate', '1ms'], /less than 100ms/],
    [['--rotate', '1,5m'], /neither a time/],
    [['--keep', '1h'], /needs --rotate/],
    [['--rotate', '1h', '--keep', '10m'], /at least as much/],
    [['--rotate', '10M', '--keep', '1 mb'], /at least as much/],
    ...[['calls', '--adaptive'], ['itrace']].map((event) => [[...quickly, '-e', ...event], /cannot rotate, since/]),
  ]) {
    const { status, stderr } = run([pinspect, 'record', ...args, '--', 'true'], { cwd });
    assert.equal(status, 2, stderr);
    assert.match(stderr, message);
  }
  assert.equal(run([pinspect, 'record', ...quickly, '--', 'no-such-command'], { cwd }).status, 127);
  assert.deepEqual(namesIn(cwd), []);
  fs.writeFileSync(join(cwd, 'pinspect.data'), 'mine');
  assert.match(run([pinspect, 'record', ...quickly, '--', 'true'], { cwd }).stderr, /is a file, but --rotate/);
  assert.equal(fs.readFileSync(join(cwd, 'pinspect.data'), 'utf8'), 'mine');
});
