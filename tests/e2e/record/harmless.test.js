// Programs that fail, by their own checks, if sampling disturbs them.
import assert from 'node:assert/strict';
import { cpSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { inProject, needs, needsPerf, program, run, startUntilReady, succeed, testEngines } from '../support/harness.js';
import { allIn, assertNear, Profile, record, truthOf } from '../support/profile.js';
import { asNobody, childrenOf, needsRoot, publicFolder, until } from '../support/running.js';

const signalUses = {
  sigprof: 'has its own SIGPROF timer',
  sigurg: 'handles SIGURG',
  reset: 'resets all signal handlers',
  blocked: 'blocks all signals',
  'masked-handler': 'blocks all signals in a handler',
  sigwait: 'waits for SIGURG',
  'old-masks': 'sets its mask with sigsetmask and sighold',
};

const realTimeSignalUses = {
  'every-signal': 'sets every signal, also by the system call,',
  signalfd: 'blocks and reads every signal',
  cancel: 'cancels a thread and calls setuid',
};

for (const [scenario, use] of Object.entries({ ...signalUses, ...realTimeSignalUses })) {
  testEngines(`a program that ${use} is sampled and undisturbed`, (engine) => {
    const profile = record({ engine }, [program('own_signals'), scenario]);
    profile.assertTimes(profile.truth);
  });
}

const sharingUrgent = { engine: 'timer', options: ['--signal', 'SIGURG'] };

for (const scenario of Object.keys(signalUses).slice(1)) {
  test(`with --signal SIGURG, so is one that ${signalUses[scenario]}`, () => {
    const profile = record(sharingUrgent, [program('own_signals'), scenario]);
    profile.assertTimes(profile.truth);
  });
}

test('sigwait never gets a sample in place of the program\'s signal', () => {
  // The program checks each signal, and record() that it succeeds.
  record({ ...sharingUrgent, interval: 0.1 }, [program('own_signals'), 'sigwait-often']);
});

test('a program that a shell becomes, after running another, has no signal blocked', () => {
  const profile = record(sharingUrgent, ['sh', '-c', '/bin/true; exec "$0" sigurg', program('own_signals')]);
  profile.assertTimes(profile.truth);
});

const stackUses = {
  coroutine: 'a coroutine of 1 KB',
  guarded: 'a guard page inside its stack',
  'full-thread': 'a thread whose stack is nearly full',
  'small-signal-stack': 'a small signal stack',
  'full-signal-stack': 'a handler that fills its signal stack',
  'many-threads': 'a nearly full stack after 4,200 other threads',
  limited: 'no address space to spare',
  'thread-churn': 'many threads, one after the other,',
};

for (const [scenario, use] of Object.entries(stackUses)) {
  testEngines(`a program with ${use} is sampled and undisturbed`, (engine) => {
    assert.ok(record({ engine }, [program('tight_memory'), scenario]).total('work') > 0);
  });
}

testEngines('a program that has the CPU check alignment survives its samples', (engine) => {
  assert.ok(record({ engine }, [program('alignment_check')]).total('main') > 0);
});

testEngines('mlockall succeeds and fails as it does unprofiled', (engine) => {
  const unprivileged = process.getuid() === 0 ? ['setpriv', '--bounding-set=-ipc_lock'] : [];
  const command = [...unprivileged, program('tight_memory'), 'locked'];
  const profile = record({ engine }, command);
  assert.equal(profile.stdout, succeed(command).stdout);
  assert.ok(profile.total('work') > 0);
});

testEngines('dup2 onto the lowest free descriptor works while threads start', (engine) => {
  record({ engine, interval: 0.1 }, [program('redirects')]);
});

/** The signals that a program catches, without the two that glibc keeps for itself. */
function caughtUnder(settings) {
  const { stdout } = record(settings, ['cat', '/proc/self/status']);
  return BigInt(`0x${/^SigCgt:\s*(\w+)/m.exec(stdout)[1]}`) & ~0x180000000n;
}

test('the timer engine takes no signal that a program can use, unless --signal names one', () => {
  const chosen = { engine: 'timer', options: ['--signal', 'SIGPROF'] };
  const SIGPROF = 27n;
  assert.equal(caughtUnder({ engine: 'timer' }), 0n);
  assert.equal(caughtUnder(chosen), 1n << (SIGPROF - 1n));

  const profile = record(chosen, [program('spin'), '300']);
  profile.assertTimes(profile.truth);
});

const ownStatus = ['grep', '-E', '^(Sig(Cgt|Ign|Blk)|Threads|THP_enabled)', '/proc/self/status'];
const ownDescriptors = ['ls', '/proc/self/fd'];

test('by default, a native program has the signals, environment, files and mappings that it has alone', needsPerf, () => {
  for (const command of [ownStatus, ownDescriptors, ['env'], ['awk', '{ print $2, $6 }', '/proc/self/maps']])
    assert.equal(record({}, command).stdout, succeed(command).stdout);
});

test('the guard of -e itt brings no handler, timer or descriptor', needsPerf, () => {
  for (const command of [ownStatus, ownDescriptors, ['cat', '/proc/self/timers']])
    assert.equal(record({ options: ['-e', 'cpu,itt'] }, command).stdout, succeed(command).stdout);
});

test('the timer engine leaves no descriptor in a program or in its child', () => {
  const command = ['sh', '-c', 'cd /proc/self/fd; echo *; (cd /proc/self/fd; echo *)'];
  assert.equal(record({ engine: 'timer' }, command).stdout, succeed(command).stdout);
});

let hosted;

/** A folder for every user, with the programs that would notice a profiler. */
function folderOfCases() {
  if (hosted) return hosted;
  const cwd = publicFolder('own_signals', 'tight_memory', 'redirects');
  cpSync(inProject('tests/programs/hosted'), cwd, { recursive: true });
  succeed(['go', 'build', '-buildmode=c-shared', '-o', 'libhosted.so', 'library.go'], { cwd });
  succeed(['cc', '-o', 'host', 'host.c', '-L.', '-lhosted', `-Wl,-rpath,${cwd}`], { cwd });
  return (hosted = cwd);
}

const cases = {
  'a Go library, with functions named like ours, runs': [['./host'], '42 43 44\n'],
  'no SIGURG is lost': [['./own_signals', 'sigurg-often']],
  'a signal that is ignored by default ends no wait': [['./own_signals', 'ignored']],
  'a handler has all of its signal stack': [['./tight_memory', 'full-signal-stack']],
  'a late thread has all of its stack': [['./tight_memory', 'many-threads']],
  'the lowest descriptor stays free': [['./redirects']],
};

for (const [name, [command, expected = '']] of Object.entries(cases)) {
  for (const [user, prefix, options] of [['this user', [], {}], ['another user', asNobody, needsRoot]]) {
    for (const engine of [[], ['--engine', 'timer']]) {
      test(`${name} [${engine[1] ?? 'default'}, ${user}]`, options, () => {
        const cwd = folderOfCases();
        const file = `${engine.length}-${prefix.length}.data`;
        const { stdout } = succeed([...prefix, 'bin/pinspect', 'record', '-o', file, ...engine, '--', ...command],
          { cwd, timeout: 60_000 });
        assert.equal(stdout, expected);
      });
    }
  }
}

test('processes that start while the recorder is stopped are neither held up nor lost', async () => {
  const profile = new Profile({ engine: 'timer' });
  const { child, programPid, finish } = await startUntilReady(profile.recording([program('latecomers'), 'workers']));
  child.kill('SIGSTOP');
  try {
    process.kill(programPid, 'SIGUSR1');
    const isAtGate = (pid) => readFileSync(`/proc/${pid}/wchan`, 'utf8').includes('pipe');
    await until(() => childrenOf(programPid).filter(isAtGate).length === 40, 'all workers wait');
  } finally {
    child.kill('SIGCONT');
  }
  const { status, stdout } = await finish();
  assert.equal(status, 0);
  assert.equal(new Set(profile.records('sample').map(({ pid }) => pid)).add(programPid).size, 41);
  profile.assertTimes(allIn('work', truthOf(stdout)));
});

testEngines('code that is loaded after the main thread has ended has names', (engine) => {
  record({ engine }, [program('latecomers'), 'main-thread-ends']).assertCalledThrough('load_and_work', /cbrt/);
});

const needsDispatch = needs(process.arch === 'x64', 'only x86-64 has syscall user dispatch');

test('the timer engine does not keep step with a loop that is paced by the clock', needsDispatch, () => {
  const profile = record({ engine: 'timer' }, [program('paced'), 'in-step']);
  const [[, first], [, second]] = profile.truth;
  // In step, the share would be 0 or 1. This is five standard errors at 100 ticks a second.
  assertNear(profile.total('first') / profile.total('main'), first / (first + second), 0.19, 'share of first');
  profile.assertTimes([['main', first + second]]);
});

test('nor does it disturb such a loop when that waits or gets a signal after all', () => {
  record({ engine: 'timer' }, [program('paced'), 'then-waits']).assertCalledThrough('main', 'second');
});

testEngines('a program starts with the signals ignored and blocked that it would have', (engine) => {
  const command = ['grep', '-E', '^Sig(Ign|Blk)', '/proc/self/status'];
  assert.equal(record({ engine }, command).stdout, succeed(command).stdout);
});

testEngines('sleeps and polls are not cut short', (engine) => {
  record({ engine, interval: 0.1 }, [program('waits')]).assertCalledThrough('keep_busy');
});

testEngines('long reads are not cut short', (engine) => {
  assert.match(record({ engine, interval: 0.1 }, [program('kernel_time')]).stdout, /read_zeros/);
});

for (const list of ['allow-list', 'deny-list']) {
  testEngines(`a program's seccomp filter does not kill it: ${list}`, (engine) => {
    const profile = record({ engine }, [program('sandboxed'), list]);
    profile.assertTimes(profile.truth);
  });
}

test('nor does a filter that it inherits from us', () => {
  const [refused, timed] = [new Profile({ engine: 'timer' }), new Profile()];
  const under = (call, profile) =>
    run([program('killed_for'), call, ...profile.recording([program('spin'), '20'])]);
  const { status, stdout, stderr } = under('timer_create', refused);
  assert.deepEqual([status, stdout], [1, '']);
  assert.match(stderr, /only --engine outside is safe.*kills for calling timer_create/);

  assert.equal(under('perf_event_open', timed).status, 0);
  assert.match(timed.info().notes.join(), /timer engine.*kills for calling perf_event_open/);
});

testEngines('a program built with AddressSanitizer runs and is sampled', (engine) => {
  const profile = record({ engine }, [program('spin_asan'), '300']);
  profile.assertTimes(profile.truth);
});
