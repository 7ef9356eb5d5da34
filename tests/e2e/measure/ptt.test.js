// Per-thread time and counters, from C and from the shell. The guest tests have hardware events.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { jsonLines } from '../support/facility.js';
import { needsPerf, newFolder, pinspect, program, run, startUntilReady, succeed } from '../support/harness.js';
import { assertNear, sum, truthOf } from '../support/profile.js';
import { asNobody, needsRoot, publicFolder, until, whileRunning } from '../support/running.js';

process.env.PINSPECT_DIR = join(newFolder(), 'run');
const withoutPerf = program('without_perf');
const lastLine = (stdout) => JSON.parse(stdout.trimEnd().split('\n').at(-1));

for (const load of ['sleep', 'preemption', 'migration', 'fork']) {
  test(`PTT is within 0.1 % of the kernel's clock, and never runs backwards: ${load}`, () => {
    assert.match(succeed([program('thread_time'), load]).stdout, /^error /);
  });
}

test('PTT reads without a system call, and falls back to one', needsPerf, () => {
  const source = readFileSync('/sys/devices/system/clocksource/clocksource0/current_clocksource', 'utf8');
  assert.match(succeed([program('thread_time'), 'no-calls']).stdout,
    /^(tsc|arch_sys_counter)$/m.test(source) ? /^without a system call/ : /^by system calls/);
  assert.match(succeed([withoutPerf, program('thread_time'), 'no-calls']).stdout, /^by system calls/);
  succeed([withoutPerf, program('thread_time'), 'sleep']);
  succeed([withoutPerf, program('facilities'), 'thread-metrics']);
});

test('a filter that kills for perf_event_open only takes that away', () => {
  const filtered = [program('killed_for'), 'perf_event_open'];
  assert.match(succeed([...filtered, program('thread_time'), 'no-calls']).stdout, /^by system calls/);
  succeed([...filtered, program('facilities'), 'thread-metrics']);
  assert.equal(JSON.parse(succeed([...filtered, program('queries')]).stdout).IsPttSupported, true);
  assert.match(succeed([...filtered, pinspect, 'ptt', '--', 'true']).stderr, /perf_event_open is refused/);
  succeed([...filtered, pinspect, 'doctor']);
});

test('a filter that spares perf_event_open leaves it in use', needsPerf, () => {
  succeed([program('killed_for'), 'reboot', program('facilities'), 'software-counters']);
  succeed([program('killed_for'), 'reboot', program('thread_time'), 'small-stack']);
});

test('PTT goes off and on under running threads, and leaks nothing', needsPerf, () => {
  succeed([program('thread_time'), 'churn']);
});

for (const scenario of ['thread-metrics', 'software-counters', 'close-descriptors', 'misuse'])
  test(`the C calls: ${scenario}`, needsPerf, () => void succeed([program('facilities'), scenario]));

/** The kernel's count for an ended thread includes what a hypervisor stole from it. */
function assertThreads(result, truth) {
  assert.notEqual(truth.length, 0);
  for (const [name, ms] of truth) {
    const thread = result.threads.find((each) => each.name === name);
    assert.ok(thread.cpu_ns / 1e6 >= ms - 2 && thread.cpu_ns / 1e6 <= 1.5 * ms + 20, `${name}: ${thread.cpu_ns} ns, not ${ms} ms`);
    assertNear(thread.metrics[0], name === 'large' ? 100 : 3000, 100, `page faults of ${name}`);
  }
  assert.equal(sum(result.threads.map((thread) => thread.cpu_ns)) + result.unattributed.cpu_ns, result.total.cpu_ns);
}

test('ptt has every thread of a command, however short', needsPerf, () => {
  const { stdout } = succeed([pinspect, 'ptt', '--json', '-e', 'faults', '--', program('thread_loads')]);
  const result = lastLine(stdout);
  assertThreads(result, truthOf(stdout));
  assert.deepEqual([result.source, result.metrics, result.threads[0].name], ['perf_event', ['page-faults'], 'large']);
  assert.equal(result.threads.filter(({ name, cpu_ns: ns }) => name === 'brief' && ns >= 0.8e5).length, 200);
  assert.equal(result.threads.length, 204);
  assert.ok(result.unattributed.cpu_ns < 0.02 * result.total.cpu_ns);
});

test('without perf_event it says so, and shows what it missed', async () => {
  const running = await startUntilReady([withoutPerf, pinspect, 'ptt', '--json', '-e', 'faults', '--', program('thread_loads'), 'wait']);
  const { stdout, stderr } = await running.finish();
  assert.match(stderr, /looking at \/proc instead.*perf_event_open is refused/);
  assertThreads(lastLine(stdout), truthOf(stdout));
  assert.ok(lastLine(stdout).unattributed.cpu_ns > 1e6);
});

test('children from before the exec of ptt are not in its total', () => {
  const { stdout } = succeed([withoutPerf, 'sh', '-c', '"$1"; exec "$0" ptt --json -- true', pinspect, program('thread_loads')]);
  assert.ok(lastLine(stdout).total.cpu_ns < 200e6, stdout);
});

test('a program that the kernel stops counting is not passed off as idle', needsRoot, () => {
  const folder = publicFolder('thread_loads');
  const loads = join(folder, 'thread_loads');
  const measure = (...args) => succeed([...asNobody, join(folder, 'bin/pinspect'), ...args, '--json', '--', loads]);
  assert.doesNotMatch(measure('cpi', '-e', 'faults', '-i', '50ms').stderr, /cover only/);
  // The kernel treats a program that may not be read like one that is setuid.
  chmodSync(loads, 0o711);
  assert.match(measure('cpi', '-e', 'faults').stderr, /the counts cover only .* setuid/);
  assert.ok(lastLine(measure('ptt').stdout).total.cpu_ns > 300e6);
});

/** Measures thread_loads from before its work to its end. */
async function measureRunning(...options) {
  const file = join(newFolder(), 'result');
  const running = await startUntilReady([program('thread_loads'), 'wait']);
  const exited = once(spawn(pinspect, [...options, '--json', '-o', file, '-p', running.programPid]), 'exit');
  await until(() => existsSync(file), 'it measures');
  const truth = truthOf((await running.finish()).stdout);
  assert.deepEqual(await exited, [0, null]);
  return { truth, result: JSON.parse(readFileSync(file, 'utf8')) };
}

test('ptt has what a running process used from then on', async () => {
  const { truth, result } = await measureRunning('ptt', '-e', 'faults');
  assertThreads(result, truth.filter(([name]) => name !== 'child'));
  assert.ok(result.threads.find(({ pid, tid }) => pid === tid).cpu_ns < 100e6);
});

test('cpi counts the new threads and children of a running process', needsPerf, async () => {
  const { result } = await measureRunning('cpi', '-e', 'faults');
  assertNear(result.events[0].count, 6200, 150, 'page faults');
  assert.equal(result.cpi, null);
});

test('ptt prints a table, sorted and cut, with names as text', needsPerf, () => {
  const file = join(newFolder(), 'table');
  succeed([pinspect, 'ptt', '-e', 'Page-Faults, cpu', '--sort', 'faults', '-n', '2', '-o', file, '--', program('thread_loads')]);
  const table = readFileSync(file, 'utf8');
  assert.match(table, /CPU time +Share +page-faults +PID +TID +Thread\n(.* 3,0\d\d .*\n){2}.* 202 more.*\n(.*\[unattributed\]\n)?.*100\.00% .*\[total\]\n$/);
  assert.ok(table.includes('sm) \\x1b[1mall'));
});

test('a thread that outlives the command has its time so far', needsPerf, () => {
  const { stdout } = succeed([pinspect, 'ptt', '--json', '--', 'sh', '-c', 'sleep 1 >&- 2>&- & sleep 0.1']);
  const alive = lastLine(stdout).threads.filter(({ ended }) => !ended);
  assert.ok(alive.length === 1 && alive[0].cpu_ns > 0, stdout);
});

for (const command of [['ptt'], ['cpi', '-e', 'cpu']]) {
  test(`${command[0]} passes on input, status and signals, and ends with -d`, needsPerf, async () => {
    const ended = run([pinspect, ...command, '--', 'sh', '-c', 'cat; exit 7'], { input: 'hello\n' });
    assert.deepEqual([ended.status, ended.stdout.split('\n')[0]], [7, 'hello']);
    assert.equal(run([pinspect, ...command, '--', 'no-such-program']).status, 127);

    const running = await startUntilReady([pinspect, ...command, '--json', '--', program('facilities'), 'stay']);
    running.child.kill('SIGTERM');
    await once(running.child, 'exit');
    const { status, stdout } = await running.finish();
    assert.ok(status === 143 && lastLine(stdout).elapsed_ns > 0, stdout);

    await whileRunning([program('facilities'), 'stay'], ({ programPid }) => {
      const result = lastLine(succeed([pinspect, ...command, '--json', '-d', '100ms', '-p', `${programPid}`]).stdout);
      assert.ok(result.elapsed_ns >= 100e6);
    });
  });

  test(`${command[0]} refuses a dead pid, and runs nothing if it cannot write`, needsPerf, () => {
    const dead = succeed(['sh', '-c', 'echo $$']).stdout.trim();
    assert.deepEqual(run([pinspect, ...command, '-p', dead]),
      { status: 1, stdout: '', stderr: `pinspect: process ${dead}: there is no such process\n` });
    const unwritable = run([pinspect, ...command, '-o', '/no/such/file', '--', 'echo', 'ran']);
    assert.deepEqual([unwritable.status, unwritable.stdout], [1, '']);
    assert.match(run([pinspect, ...command, '-o', '/dev/full', '--', 'true']).stderr, /No space left/);
  });
}

test('ai gives each CPU and their mean, as shares of 100', needsRoot, () => {
  const ai = (...args) => jsonLines(succeed(['unshare', '--pid', '--fork', '--mount-proc', pinspect, 'ai', '--json', ...args]).stdout);
  const samples = ai('100ms', '2');
  assert.equal(samples.length, 2);
  for (const { all, cpus } of samples) {
    assert.equal(cpus.length, readFileSync('/proc/stat', 'utf8').match(/^cpu\d/gm).length);
    for (const each of [all, ...cpus]) assertNear(each.idle + each.busy + each.interrupt + each.steal, 100, 0.03, 'the sum');
  }
  assert.equal(ai('-s', '.1', '1')[0].cpus, undefined);
});

test('wrong usage is named', () => {
  const nine = 'faults,minor-faults,major-faults,cs,migrations,r1,r2,r3,r4';
  for (const [line, message] of [
    ['ptt', /name a command to run, or a process/],
    ['ptt -e cylces -- true', /unknown event 'cylces'/],
    [`ptt -e ${nine} -- true`, /'r4' is one event too many/],
    ['ptt --sort cs -- true', /--sort: 'cs' is not cpu or an event of -e/],
    ['ptt --mode user -- true', /--mode is for hardware events/],
    ['ptt -p 1 -- true', /choose one/],
    ['ptt -p 99999999999', /not a process id/],
    ['ptt -d 1s -- true', /takes no -d/],
    ['cpi -e , -- true', /unknown event ''/],
    [`cpi -e ${'x'.repeat(5000)} -- true`, /too long/],
    ['cpi -a -p 1', /choose one of -a and -p/],
    ['cpi --mode guest -- true', /not user, kernel or both/],
    ['cpi -i 1us -- true', /10ms or more/],
    ['cpi --list -p 1', /only with --json/],
    ['ai 0', /not between 100ms and 24h/],
    ['ai soon', /bad interval/],
    ['ai 1 0', /not a number of samples/],
    ['ai 1 2 3', /unexpected argument '3'/],
  ]) {
    const { status, stdout, stderr } = run([pinspect, ...line.split(' ')]);
    assert.deepEqual([status, stdout], [2, ''], line);
    assert.match(stderr, message);
  }
});
