// What a user gets under sysctls that no test may set on the host.
import assert from 'node:assert/strict';
import { assertNear } from '../e2e/support/profile.js';
import { testEnginesInGuest, testInGuest } from './guest.js';

testInGuest('perf_event_paranoid 3: a user gets the timer engine, and is told why',
  'pinspect record -- spin 300', (profile) => {
    assert.equal(profile.info().engine, 'timer');
    assert.match(profile.read('report'), /perf_event_paranoid is 3; set it to 2/);
    profile.assertTimes(profile.truth);
    profile.assertCalledThrough('_start', 'main', 'spin');
  }, { paranoid: 3 });

testInGuest('perf_event_paranoid 3: a static program is refused before it starts',
  'pinspect record -- spin_static 300', ({ stdout, stderr }) => {
    assert.equal(stdout, '');
    assert.match(stderr, /statically linked.*perf_event_paranoid is 3/);
  }, { paranoid: 3, status: 1 });

testInGuest('perf_event_paranoid 2: CAP_PERFMON gives kernel frames', 'with_perfmon pinspect doctor',
  ({ stdout }) => assert.match(stdout, /kernel frames +yes/), { root: true });

testInGuest('perf_event_paranoid 3: CAP_PERFMON is not enough, and doctor says what is', 'with_perfmon pinspect doctor',
  ({ stdout }) => assert.match(stdout, /^ +perf +no .* is 3.*CAP_SYS_ADMIN$/m), { root: true, paranoid: 3 });

// Its library has no path, and so has names only if the process can be read.
const pathless = 'frames pathless';
const unreadable = /may not be read.*pinspect doctor/;

function assertReadable(profile) {
  profile.assertTimes(profile.truth);
  profile.assertCalledThrough('_start', 'run_pathless', 'plugin_a');
  assert.doesNotMatch(profile.read('report'), unreadable);
}

function assertDegraded(profile) {
  assert.equal(profile.total('plugin_a'), 0);
  assert.match(profile.read('report'), unreadable);
  // The program ran to its end, and all its time is there.
  profile.assertTimes([[/^memfd:plugin\+0x/, profile.truth[0][1]]]);
}

testEnginesInGuest('ptrace_scope 1: a launched command can be read', pathless, assertReadable, { scope: 1 });

// The subshell ends at once, and cat keeps the command alive for as long as the orphan is.
testEnginesInGuest('ptrace_scope 1: so can its orphan', `sh -c '( (sleep 0.1; exec ${pathless}) & ) | cat'`,
  assertReadable, { scope: 1 });

testEnginesInGuest('ptrace_scope 2: root can still read', pathless, assertReadable,
  { scope: 2, root: true, engines: ['timer'] });

const attached = (options) => `spin 1500 & sleep 0.1; pinspect record ${options} -p $!; wait`;

testInGuest('ptrace_scope 1: a process that runs already has stacks from its files', attached(''),
  (profile) => profile.assertCalledThrough('_start', 'main', 'spin'), { scope: 1 });

testInGuest('ptrace_scope 1: its waiting is refused, with the cure', attached('-e wall'),
  ({ stderr }) => assert.match(stderr, /may not be read; set kernel.yama.ptrace_scope to 0/),
  { scope: 1, status: 1 });

testInGuest('root records the whole machine', `pinspect record -a -e cpu,wall,sched -i 10ms &
  sleep 3; spin 300 >/dev/null; frames pathless; kill $!; wait`, (profile) => {
  profile.interval = 10;
  assertReadable(profile);
  profile.assertCalledThrough('_start', 'main', 'spin');
  assert.ok(profile.records('process').some(({ name }) => name === 'kthreadd'));
  const info = profile.info();
  // This machine is so slow that some are lost while the recorder reads its first files.
  assertNear((info.sampled_cpu_ns + info.events[0].lost * 10e6) / info.kernel_cpu_ns, 1, 0.25,
    'sampled and lost over counted time');
}, { root: true });

testEnginesInGuest('a user gets the stacks of waiting threads', 'turns 1', (profile) => {
  profile.assertTimes([['rest', 100], ['with_frame_pointer', 100]]);
  profile.assertCalledThrough('run_thread', 'block', 'with_frame_pointer', 'read');
}, { options: '-e wall' });

// Last, because 3 cannot be undone.
for (const [scope, cure] of [[2, /to 1 or less, or add CAP_SYS_PTRACE/], [3, /is 3.* next boot/]]) {
  testEnginesInGuest(`ptrace_scope ${scope}: code from files has whole stacks`, 'signal_frames own-stack',
    (profile) => {
      profile.assertCalledThrough('_start', 'interrupted', 'raise', 'handler');
      assert.doesNotMatch(profile.read('report'), unreadable);
    }, { scope });

  testEnginesInGuest(`ptrace_scope ${scope}: other code lacks names, with a note`, pathless,
    assertDegraded, { scope });

  testInGuest(`ptrace_scope ${scope}: doctor names the cure`, 'pinspect doctor', ({ stdout }) => {
    assert.match(/reading processes +no .*ptrace_scope.*/.exec(stdout)[0], cure);
  }, { scope });
}
