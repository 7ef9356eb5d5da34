// PerfUtil's queries, in both of their answers. The guest tests have those that need other hardware.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, test } from 'node:test';
import { javaWithApi, jsonLines } from '../support/facility.js';
import { allJdks, needsKernel, needsPerf, newFolder, pinspect, program, run, startUntilReady, succeed } from '../support/harness.js';
import { needsRoot, until, whileRunning } from '../support/running.js';

beforeEach(() => {
  process.env.PINSPECT_DIR = join(newFolder(), 'run');
});

const ask = (pid = [], prefix = []) => JSON.parse(succeed([...prefix, program('queries')].concat(pid).map(String)).stdout);
const activeIn = (answers) => Object.keys(answers).filter((name) => /Active|Hooked/.test(name) && answers[name]);
const active = (pid, prefix) => activeIn(ask(pid, prefix));
const withoutReasons = (answers) => Object.fromEntries(Object.entries(answers).filter(([name]) => !name.startsWith('why')));
const facilities = (scenario) => [program('facilities'), scenario];
const recording = (...options) => [pinspect, 'record', '-o', join(newFolder(), 'data'), ...options];
const sampling = ['IsTprofActive', 'IsCallstackSamplingActive', 'IsCallstackSamplingActiveForProcess'];

/** Starts a command, waits until those queries say yes, and sees all say no once it is killed. */
async function assertActiveUntilKilled([file, ...args], pid, expected) {
  const child = spawn(file, args, { stdio: 'ignore' });
  const exited = once(child, 'exit');
  try {
    await until(() => expected.every((name) => active(pid).includes(name)), `${expected} say yes`);
    assert.deepEqual(active(pid), expected);
    assert.deepEqual(active(process.pid), expected.filter((name) => !name.endsWith('ForProcess')));
  } finally {
    child.kill('SIGKILL');
    await exited;
  }
  assert.deepEqual(active(pid), []);
}

test('there are 24, and on a quiet account nothing is active', () => {
  const answers = ask();
  assert.equal(Object.keys(withoutReasons(answers)).length, 24);
  assert.deepEqual(activeIn(answers), []);
  for (const name of ['IsTprofSupported', 'IsAiSupported', 'IsPttSupported']) assert.equal(answers[name], true, name);
  assert.equal(answers.IsItraceSupported, process.arch === 'x64');
});

test('doctor has the same answers, with reasons', () => {
  const answers = ask();
  const rows = [...succeed([pinspect, 'doctor']).stdout.matchAll(/^ {2}((?:Is|Are)\w+) +(yes|no) +(\S.*)/gm)];
  assert.equal(rows.length, 21);
  for (const [, name, answer, reason] of rows) {
    assert.equal(answer === 'yes', answers[name], name);
    assert.equal(reason, answers[`why${name}`] ?? reason);
  }
});

for (const jdk of [allJdks[0], allJdks.at(-1)]) {
  test(`Java has the same answers, and per-thread time [${jdk.name}]`, () =>
    whileRunning(facilities('hold'), ({ programPid }) => {
      // JDK 8's own launcher fails the check.
      const check = jdk.version > 8 ? ['-Xcheck:jni'] : [];
      const { stdout } = succeed(javaWithApi(jdk, ...check, 'Queries', `${programPid}`));
      assert.deepEqual(JSON.parse(stdout), withoutReasons(ask(programPid)));
    }));
}

test('the answers about counters agree with what can be counted and sampled', needsPerf, () => {
  const answers = ask();
  const counting = run([pinspect, 'cpi', '--', 'true']);
  assert.equal(answers.IsCpiSupported, counting.status === 0);
  assert.equal(answers.IsEventTprofSupported, run(recording('-e', 'cycles', '--', 'true')).status === 0);
  assert.equal(answers.IsEventCallstackSamplingSupported, answers.IsEventTprofSupported && answers.IsCallstackSamplingSupported);
  if (answers.IsPerfCtrAccessSupported) return;
  assert.equal(answers.IsPerfCtrEventAccessSupported, false);
  assert.match(counting.stderr, /cannot count cycles: this CPU has no such counter, or a virtual machine hides it/);
  succeed(facilities('no-counters'));
});

test('with a clock in place of the counters, the queries about them say yes', needsPerf, () => {
  const answers = ask([], ['env', `LD_PRELOAD=${program('libmock_counters.so')}`]);
  assert.deepEqual([answers.IsEventTprofSupported, answers.IsCpiSupported], [true, true]);
  assert.equal(answers.IsEventCallstackSamplingSupported, answers.IsCallstackSamplingSupported);
});

test('a mechanism that is refused is not supported, with the reason', needsPerf, () => {
  const refusing = (calls) => ask([], [program('refusing'), calls]);
  const [all, noPerf] = [ask(), refusing('perf_event_open')];
  assert.deepEqual([all.IsDispatchHookSupported, all.IsCallstackSamplingSupported], [true, true]);
  assert.deepEqual([noPerf.IsTprofSupported, noPerf.IsPttSupported, noPerf.AreInterruptHooksSupported], [true, true, false]);
  assert.match(noPerf.whyIsDispatchHookSupported, /perf_event_open is refused/);
  assert.match(refusing('perf_event_open,timer_create').whyIsTprofSupported, /no CPU timer/);
  assert.match(refusing('process_vm_readv').whyIsCallstackSamplingSupported, /memory cannot be read/);
  assert.match(refusing('clock_gettime').whyIsPttSupported, /CPU clock cannot be read/);
  succeed(facilities('no-address-space'));
});

test('the machine is what the kernel says it is', { skip: process.arch !== 'x64' && 'the flags are those of x86' }, () => {
  const flags = /^flags.*/m.exec(readFileSync('/proc/cpuinfo', 'utf8'))[0].split(' ');
  const answers = ask();
  assert.equal(answers.IsVirtualMachine, flags.includes('hypervisor'));
  assert.equal(answers.GetSystemAddressRangeStart, flags.includes('la57') ? '0xff00000000000000' : '0xffff800000000000');
});

test('PTT and AI of another process are active at once, and no longer after kill -9', async () => {
  const { child, programPid, finish } = await startUntilReady(facilities('hold'));
  const [own, other] = [active(programPid), active(process.pid)];
  child.kill('SIGKILL');
  await finish();
  assert.deepEqual(own, ['IsAiActive', 'IsPttActive', 'IsPttActiveForProcess']);
  assert.deepEqual(other, ['IsAiActive', 'IsPttActive']);
  assert.deepEqual(active(programPid), []);
});

for (const scenario of ['hold-and-let-go', 'hold-and-exec']) {
  test(`nothing is active after ${scenario}`, () =>
    whileRunning(facilities(scenario), ({ programPid }) => assert.deepEqual(active(programPid), [])));
}

test('a forked child has its own PTT, and does not keep its dead parent\'s facilities alive', async () => {
  const { child, programPid, finish } = await startUntilReady(facilities('hold-and-fork'));
  child.kill('SIGKILL');
  await once(child, 'exit');
  const [own, parent] = [active(programPid), active(child.pid)];
  await finish();
  assert.deepEqual([own, parent], [['IsPttActive', 'IsPttActiveForProcess'], ['IsPttActive']]);
});

test('a pid that is no process is not active', () => whileRunning(facilities('hold'), () => {
  for (const pid of [0, 2 ** 22 + 1, 2 ** 32 - 1]) assert.equal(ask(pid).IsPttActiveForProcess, false);
}));

test('what a command starts is active from its first moment', () => {
  const inShell = ['--', 'sh', '-c', '"$@"; true', 'sh'];
  assert.deepEqual(active([], recording(...inShell)), sampling);
  assert.deepEqual(active([], recording('--engine', 'timer', ...inShell)), sampling);
  assert.deepEqual(active([], [pinspect, 'ptt', '-o', '/dev/null', ...inShell]),
    ['IsPttActive', 'IsPttActiveForCurrentProcess', 'IsPttActiveForProcess']);
});

test('a running process is active while it is recorded or measured', needsKernel, () =>
  whileRunning(facilities('stay'), async ({ programPid: pid }) => {
    await assertActiveUntilKilled(recording('-p', `${pid}`), pid, sampling);
    await assertActiveUntilKilled(recording('-e', 'sched', '-p', `${pid}`), pid,
      [...(ask().AreInterruptHooksSupported ? ['AreInterruptsHooked'] : []), 'IsDispatcherHooked']);
    await assertActiveUntilKilled([pinspect, 'ptt', '-p', `${pid}`], pid, ['IsPttActive', 'IsPttActiveForProcess']);
  }));

test('a command that outlives its recorder is no longer sampled', async () => {
  const { child, programPid, finish } = await startUntilReady(recording('--', ...facilities('stay')));
  const during = active(programPid);
  child.kill('SIGKILL');
  await once(child, 'exit');
  const after = active(programPid);
  await finish();
  assert.deepEqual([during, after], [sampling, []]);
});

// The measurer is stopped, so it cannot notice the end of the first process.
test('a reused pid is not mistaken for the process that was measured', needsRoot, () => {
  const { stdout } = succeed(['unshare', '--pid', '--fork', '--mount-proc', 'sh', '-ec', `
    sleep 600 & old=$!
    "$0" ptt -p $old >/dev/null & measurer=$!
    "$0" ai >/dev/null &
    until "$1" $old | grep -q 'AiActive":true.*PttActiveForProcess":true'; do sleep 0.01; done
    sleep 0.02; kill -STOP $measurer; kill $old; wait $old || true
    "$2" with-pid $old "$1" $old`, pinspect, program('queries'), program('facilities')]);
  assert.deepEqual(activeIn(jsonLines(stdout)[0]), ['IsAiActive', 'IsPttActive']);
});
