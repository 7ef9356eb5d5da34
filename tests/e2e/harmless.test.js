// Programs that fail, by their own checks, if sampling disturbs them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { program, run, succeed, testEngines } from './harness.js';
import { Profile, record } from './profile.js';

const signalUses = {
  sigprof: 'has its own SIGPROF timer',
  sigurg: 'handles the sampling signal itself',
  reset: 'resets all signal handlers',
  blocked: 'blocks all signals',
  'masked-handler': 'blocks all signals in a handler',
  sigwait: 'waits for the sampling signal',
  'old-masks': 'sets its mask with sigsetmask and sighold',
};

for (const [scenario, use] of Object.entries(signalUses)) {
  testEngines(`a program that ${use} is sampled and undisturbed`, (engine) => {
    const profile = record({ engine }, [program('own_signals'), scenario]);
    profile.assertTimes(profile.truth);
  });
}

testEngines('sigwait never gets a sample in place of the program\'s signal', (engine) => {
  // The program checks each signal, and record() that it succeeds.
  record({ engine, interval: 0.1 }, [program('own_signals'), 'sigwait-often']);
});

test('a program that a shell becomes, after running another, has no signal blocked', () => {
  const profile = record({}, ['sh', '-c', '/bin/true; exec "$0" sigurg', program('own_signals')]);
  profile.assertTimes(profile.truth);
});

const stackUses = {
  coroutine: 'a coroutine of 1 KB',
  guarded: 'a guard page inside its stack',
  'full-thread': 'a thread whose stack is nearly full',
  'small-signal-stack': 'a small signal stack',
  'thread-churn': 'many threads, one after the other,',
};

for (const [scenario, use] of Object.entries(stackUses)) {
  testEngines(`a program with ${use} is sampled and undisturbed`, (engine) => {
    assert.ok(record({ engine }, [program('tight_memory'), scenario]).total('work') > 0);
  });
}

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

testEngines('--signal moves sampling to another signal', (engine) => {
  const caught = (options) => {
    const { stdout } = record({ engine, options }, ['cat', '/proc/self/status']);
    return BigInt(`0x${/^SigCgt:\s*(\w+)/m.exec(stdout)[1]}`) & 0x7fffffffn;
  };
  const [SIGURG, SIGPROF] = [23n, 27n];
  assert.equal(caught([]), 1n << (SIGURG - 1n));
  assert.equal(caught(['--signal', 'SIGPROF']), 1n << (SIGPROF - 1n));

  const profile = record({ engine, options: ['--signal', 'SIGPROF'] }, [program('spin'), '300']);
  profile.assertTimes(profile.truth);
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
  const [refused, timed] = [new Profile(), new Profile()];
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
