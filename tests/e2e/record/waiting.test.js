// The events wall and sched, against what programs measure of themselves.
import assert from 'node:assert/strict';
import { chmodSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { java, jdks, needsKernel, needsPerf, pinspect, program, run, succeed } from '../support/harness.js';
import { assertNear, isWhole, Profile, record, sum, weightOf } from '../support/profile.js';
import { asNobody, needsRoot, publicFolder } from '../support/running.js';

const WALL_MS = 10;

function testAllEngines(name, body) {
  for (const engine of ['perf', 'timer', 'outside'])
    test(`${name} [${engine}]`, engine === 'timer' ? {} : needsPerf, () => body(engine));
}

testAllEngines('the time in which the recorder got ready is no wait of the command', (engine) => {
  const profile = record({ engine, event: 'wall', interval: '1ms' }, ['true']);
  const sampledNs = 1e6 * sum(profile.records('sample').map(({ weight }) => weight));
  // Each of a thread's states is rounded from a random start.
  assert.ok(sampledNs < profile.info().duration_ns + 4e6, profile.read('report'));
});

/** Records `turns`. Gives what each thread measured, with its records of a type. */
function recordTurns(engine, events, seconds) {
  const profile = record({ engine, event: events, interval: `${WALL_MS}ms` }, [program('turns'), seconds]);
  const threads = {};
  for (const [name, ...figures] of profile.stdout.trim().split('\n').map((line) => line.split(' '))) {
    const [wall, cpu, queued, turns] = figures.map(Number);
    const { tid } = profile.records('thread').find((thread) => thread.name === name);
    const records = (type) => profile.records(type).filter((entry) => entry.tid === tid);
    threads[name] = { wall, cpu, queued, turns, records };
  }
  return { profile, threads };
}

for (const jdk of jdks) {
  testAllEngines(`SleepVsSpin: each thread has its wall time [${jdk.name}]`, (engine) => {
    const profile = record({ engine, event: 'wall', interval: '5ms' }, java(jdk, 'SleepVsSpin', '2'));
    const waits = new Map([...profile.stdout.matchAll(/^truth wait_ms:(.*) (\d+)$/gm)]
      .map(([, frame, ms]) => [frame, Number(ms)]));
    assert.equal(profile.truth.length, 5);
    for (const [frame, cpu] of profile.truth) {
      const wall = cpu + waits.get(frame);
      assertNear(5 * weightOf(profile.stacks('java.lang.Thread.run', frame).filter(isWhole)), wall,
        wall / 20, `milliseconds in ${frame}${profile.describe(profile.stacks(frame))}\n`);
    }
    const sleeping = profile.read('export', '-f', 'collapsed', '--state', 'sleeping');
    assert.match(sleeping, /SleepVsSpin\.readPipe;.*;read(;.*pipe_read.*)? \d\d+$/m);
    assert.doesNotMatch(sleeping, /SleepVsSpin\.spin \d\d+$/m);
  });
}

testAllEngines('wall and sched split the time as the threads did, and wake none', (engine) => {
  const { profile, threads } = recordTurns(engine, 'wall,sched', '3');
  for (const [name, { wall, cpu, queued, turns, records }] of Object.entries(threads)) {
    const inState = (state) =>
      WALL_MS * weightOf(records('sample').filter((sample) => sample.state === state));
    const booked = (field) => sum(records('times').map((times) => times[field]));
    const expected = { running: cpu, runnable: queued, blocked: wall - cpu - queued };
    for (const [state, ms] of Object.entries(expected)) {
      assertNear(inState(state === 'blocked' ? 'sleeping' : state), ms, wall / 10, `${name}, ${state} by wall`);
      assertNear(booked(`${state}_ns`) / 1e6, ms, wall / 20, `${name}, ${state} by sched`);
    }
    assertNear(booked('switches'), turns, 10 + turns / 20, `${name}, switches`);
  }
  // Each wakes once, and may be preempted around that.
  assert.ok(threads.rest.turns <= 5 && threads.block.turns <= 5, profile.stdout);
  profile.assertCalledThrough('run_thread', 'alternate', 'work');
  profile.assertCalledThrough('start_thread', 'run_thread', 'nap');
  profile.assertCalledThrough('run_thread', 'block', 'with_frame_pointer', 'read');
  assert.equal(profile.stacks('litter', 'with_frame_pointer').length, 0);
});

/** Each step of known_waits has its share of the thread's time by the program's own clock. */
function assertWaits(steps, { user, seconds = 4, rivals = 0, engine, tolerance = 0.03 }) {
  const cwd = publicFolder('known_waits', 'spin');
  const profile = new Profile({ engine, event: 'wall', interval: '10ms' });
  chmodSync(dirname(profile.file), 0o777);
  // All on one CPU, where the rivals keep it waiting and the other tests are left alone.
  const cpu = /^Cpus_allowed_list:\s*(\d+)/m.exec(readFileSync('/proc/self/status', 'utf8'))[1];
  const script = `for i in $(seq ${rivals}); do timeout ${seconds} ./spin 1000000 >/dev/null & done; exec "$@"`;
  const command = [...(rivals ? ['taskset', '-c', cpu] : []), 'sh', '-c', script, 'sh', './known_waits', `${seconds}`, ...steps];
  const { stdout } = succeed([...(user ? asNobody : []), 'bin/pinspect', ...profile.recording(command).slice(1)], { cwd });

  const truth = [...stdout.matchAll(/^truth wall_ms:(.*) (\d+)$/gm)].map(([, frame, ms]) => [frame, Number(ms)]);
  const all = sum(truth.map(([, ms]) => ms));
  assert.equal(truth.length, steps.length);
  for (const [frame, ms] of truth)
    assertNear(WALL_MS * weightOf(profile.stacks('main', frame)) / all, ms / all, tolerance, `share of ${frame}${profile.describe()}\n`);
  return profile;
}

for (const [who, options] of [['root', needsKernel], ['an ordinary user', { ...needsPerf, ...needsRoot }]]) {
  const user = who !== 'root';
  test(`short waits keep their time beside a long one, for ${who}`, options, () => {
    assertWaits(['sleep:50:50', 'futex:5000'], { user, seconds: 3 });
  });

  test(`round trips of 20 µs keep their time in the kernel beside computing, for ${who}`, options, () => {
    // A virtual machine's timer can be 30 µs late, which must be a small part of the computing.
    assertWaits(['pipe:20:200', 'compute:3000', 'pipe:500:10'], { user, seconds: 5 });
  });

  test(`a wait for a CPU belongs to the call that woke, for ${who}`, options, () => {
    assertWaits(['sleep:500:2', 'compute:100', 'sleep:30000'], { user, seconds: 3, rivals: 2 });
  });
}

test('without perf_event, short waits keep most of their time, and a note says how it is known', () => {
  const profile = assertWaits(['sleep:50:50', 'futex:5000'], { engine: 'timer', seconds: 3, tolerance: 0.1 });
  assert.match(profile.read('info'), /shared\s+out\s+by\s+polling/);
});

testAllEngines('wall cuts no wait short', (engine) => {
  const profile = record({ engine, options: ['-e', 'cpu,wall', '-i', 'wall=1ms'] }, [program('waits')]);
  assert.match(profile.read('export', '-f', 'collapsed', '-e', 'wall'), /;main;epoll_wait/);
});

testAllEngines('a thread that calls exec goes on as the first one', (engine) => {
  const profile = record({ engine, event: 'wall,sched', interval: '1ms' }, [program('late_exec')]);
  const [rested, cpu] = profile.stdout.split(' ').map(Number);
  const booked = (field) => sum(profile.records('times').map((times) => times[field])) / 1e6;
  assertNear(weightOf(profile.stacks('rest_after')), rested, rested / 3, 'resting after exec');
  assert.ok(booked('running_ns') < cpu + 100, `${booked('running_ns')} ms running, of ${cpu}`);
  for (const field of ['runnable_ns', 'blocked_ns'])
    assert.ok(booked(field) < 2.1 * profile.info().duration_ns / 1e6, field);
});

test('events combine, each with its interval', needsPerf, () => {
  const profile = record({ interval: 2, options: ['-e', 'CPU, Wall,sched,page-faults', '-i', 'faults=7'] },
    [program('spin'), '500']);
  const { events, running_ns } = profile.info();
  assert.deepEqual(events.map(({ name, interval }) => [name, interval]),
    [['cpu', 2e6], ['wall', 10e6], ['sched', null], ['page-faults', 7]]);
  for (const ms of [2 * events[0].samples, 10 * events[1].states.running, running_ns / 1e6])
    assertNear(ms, 500, 125, 'running time');
});

test('sched has each switch, in and out by turns, and interrupts', needsKernel, () => {
  const { profile, threads: { alternate } } = recordTurns('perf', 'sched,wall', '0.5');
  const switches = alternate.records('context_switch');
  assert.ok(switches.every(({ state }, i) => (state === 'running') === (i % 2 === 0)));
  assertNear(switches.length / 2, alternate.turns, 10, 'turns');
  if (process.getuid() !== 0) assert.match(profile.read('report'), /Interrupts were not recorded/);
  else assert.ok(alternate.records('interrupt').some(({ kind, duration_ns }) => kind === 'timer' && duration_ns > 0));
});

test('without perf_event, sched has totals and says what it lacks', () => {
  const profile = record({}, ['true']);
  const { status, stderr } = run([program('without_perf'), pinspect, 'record', '-o', profile.file,
    '-e', 'sched', '--', 'sh', '-c', `${program('spin')} 300; sleep 0.1`]);
  assert.equal(status, 0, stderr);
  assertNear(profile.info().running_ns / 1e6, 300, 100, 'running time');
  assert.match(profile.read('report'), /only each thread's totals/);
});

test('intervals that mean nothing are usage errors', () => {
  for (const [args, cause] of [
    [['-e', 'sched', '-i', '1ms'], /sched is not sampled/],
    [['-i', 'wall=1ms'], /wall is not sampled/],
    [['-e', 'wall', '-i', '100'], /interval of wall needs a unit/],
    [['-i', 'nothing=1ms'], /unknown event 'nothing'/],
  ]) {
    const { status, stderr } = run([pinspect, 'record', ...args, '--', 'true']);
    assert.equal(status, 2, args.join(' '));
    assert.match(stderr, cause);
  }
});

for (const [where, prefix] of [['', []], [' in a PID namespace', ['unshare', '--pid', '--fork', '--mount-proc']]]) {
  test(`a blocked thread has the kernel's frames and the thread that woke it${where}`, { ...needsKernel, ...needsRoot }, () => {
    const profile = new Profile({ event: 'wall', interval: `${WALL_MS}ms` });
    const took = succeed([...prefix, ...profile.recording([program('wakers')])]).stdout.split(' ').map(Number);
    for (const [i, [asked, ...frames]] of [
      [900, 'await_byte', 'read', /pipe_read/, '[woken by writer]'],
      [900, 'await_signal', /futex_wait/, '[woken by signaller]'],
      [1800, 'rest', /nanosleep/, 'hrtimer_nanosleep'],
    ].entries()) {
      // What a wait took includes the time until its thread had a CPU again.
      const ms = WALL_MS * weightOf(profile.stacks(...frames));
      assertNear(ms, Math.min(Math.max(ms, asked), took[i]), asked / 6, `ms in ${frames}${profile.describe()}`);
    }
    assert.deepEqual(profile.stacks('rest', /^\[woken/), []);
  });
}
