// Native programs on aarch64: their shares, and whole stacks.
import assert from 'node:assert/strict';
import { assertNear, isWhole, sum, weightOf } from '../e2e/support/profile.js';
import { testEnginesInGuest, testInGuest } from './guest.js';

/** The test programs' helpers, which the compiler inlines. */
const inlined = new Set(['burn', 'compute', 'run_scenario']);

/** Every stack that ends in the last of these frames is whole, and ends in exactly them. */
function assertEndsIn(profile, ...frames) {
  const stacks = profile.stacks().map(({ names }) => names.filter((name) => !inlined.has(name)))
    .filter((names) => names.at(-1) === frames.at(-1));
  assert.notEqual(stacks.length, 0, `no sample in ${frames.at(-1)}${profile.describe()}`);
  for (const names of stacks)
    assert.deepEqual([names[0], ...names.slice(-frames.length)], ['_start', ...frames]);
}

function assertAllWhole(profile) {
  const partial = profile.stacks().filter((stack) => !isWhole(stack));
  assert.ok(weightOf(partial) <= 0.01 * weightOf(profile.stacks()), profile.describe(partial));
}

function assertSplit(profile) {
  const measured = sum(profile.truth.map(([, ms]) => ms));
  const sampled = sum(profile.truth.map(([frame]) => profile.total(frame)));
  assert.equal(profile.truth.length, 4);
  for (const [frame, ms] of profile.truth)
    assertNear(profile.total(frame) / sampled, ms / measured, 0.04, `share of ${frame}`);
  profile.assertTimes(profile.truth);

  assertAllWhole(profile);
  profile.assertCalledThrough('_start', 'main', 'run_for', 'sorter', /qsort/, 'compare');
  // These are leaves: their return address never leaves the link register.
  assertEndsIn(profile, 'main', 'run_for', 'direct');
  assertEndsIn(profile, 'main', 'run_plugin', 'run_for', 'plugin_a');
  assertEndsIn(profile, 'main', 'run_plugin', 'run_for', 'plugin_b');
}

testEnginesInGuest('native_split: no frame pointers', 'native_split 0.8', assertSplit);

testInGuest('native_split: signed return addresses', 'pinspect record -- split_signed 0.8', assertSplit);

testInGuest('native_split: no unwind tables either', 'pinspect record -- split_bare 0.8', assertSplit);

testInGuest('the emulated CPU does sign return addresses', 'cat /proc/cpuinfo', ({ stdout }) => {
  assert.match(stdout, /^Features.* paca /m);
});

// The emulator counts a cycle for each nanosecond.
testInGuest('cycles are sampled by the hardware counter',
  'pinspect record -e cycles -i 1000000 -- native_split 0.8', assertSplit);

testInGuest('what is inferred from code agrees with the compiler\'s tables',
  'check_inference /lib/aarch64-linux-gnu/libc.so.6 47', ({ stdout, stderr }) => {
    const { tried, inferred, wrong } = JSON.parse(stdout);
    assert.ok(tried > 5000 && inferred > 0.9 * tried && wrong <= 0.001 * tried, stdout + stderr);
  });

// Long enough for the timer engine's ticks to meet the PLT's few instructions.
testEnginesInGuest('the vDSO and the PLT are under their callers', 'vdso 2000', (profile) => {
  assertAllWhole(profile);
  assertEndsIn(profile, 'main', 'read_clock', 'clock_gettime@plt');
  profile.assertCalledThrough('_start', 'main', 'read_clock', 'clock_gettime', '__kernel_clock_gettime');
});

testEnginesInGuest('a signal handler is under the code that it interrupted', 'signal_frames own-stack',
  (profile) => profile.assertCalledThrough('_start', 'interrupted', 'raise', 'handler'));

testEnginesInGuest('so is one on a signal stack', 'signal_frames sigaltstack',
  (profile) => profile.assertCalledThrough('_start', 'interrupted', 'raise', 'handler'),
  { engines: ['perf', 'timer'] });

testEnginesInGuest('an interrupted leaf keeps its caller', 'frames signal-in-leaf',
  (profile) => assertEndsIn(profile, 'call_leaf', 'leaf', '__kernel_rt_sigreturn', 'handler'));

testEnginesInGuest('the wrong rule of older kernels\' trampoline is overruled', 'frames old-trampoline',
  (profile) => assertEndsIn(profile, 'call_leaf', 'leaf', 'old_trampoline', 'handler'));

testEnginesInGuest('generated code is passed, whatever the link register holds', 'frames generated', (profile) => {
  assertEndsIn(profile, 'main', 'run_generated', 'generated');
  assertEndsIn(profile, 'main', 'run_generated', 'generated', 'called_back');
});

// The sleep is for the recorder, which takes a second to read the kernel's symbols here.
testInGuest('time in the kernel is under its system call, and our own signals do not count',
  'pinspect record -- sh -c "sleep 2; kernel_time; spin 1000"', (profile) => {
    // An ordinary preemption passes do_notify_resume too, so a signal is told by its own functions.
    assert.equal(profile.total('spin', /get_signal|setup_rt_frame|signal_setup_done|rt_sigreturn/), 0, profile.describe());
    profile.assertCalledThrough('_start', 'read_zeros', /sys_read/, /^vfs_read/);
    profile.assertTimes(profile.truth);
  }, { root: true });

testInGuest('a stack of 1 MB stays whole', 'pinspect record -i 10ms -- deep_stack', (profile) => {
  assertEndsIn(profile, 'main', ...Array(Number(profile.stdout)).fill('descend'), 'bottom');
});

testInGuest('a static program is sampled by the kernel', 'pinspect record -- spin_static 100', (profile) => {
  assert.equal(profile.info().engine, 'perf');
  profile.assertTimes(profile.truth);
  assertEndsIn(profile, 'main', 'spin');
});

for (const way of ['fork', 'vfork']) {
  testInGuest(`sampling goes on after ${way}`, `pinspect record -- processes ${way}`, (profile) => {
    profile.assertTimes(profile.truth);
    for (const [frame] of profile.truth) profile.assertCalledThrough('_start', frame);
  });
}

testInGuest('no sample is lost while the kernel gathers huge pages on a busy CPU', `
  pause=/sys/kernel/mm/transparent_hugepage/khugepaged/scan_sleep_millisecs
  usual=$(cat $pause)
  echo 600 >$pause
  for run in 1 2 3 4 5 6; do nsenter -S 1000 -G 1000 pinspect record -- processes vfork; done
  echo $usual >$pause`, ({ stderr }) => assert.equal(stderr.match(/\(0 lost/g)?.length, 6, stderr), { root: true });

// These check for themselves that sampling does not disturb them.
for (const command of ['own_signals sigurg', 'sandboxed allow-list', 'sandboxed deny-list']) {
  testInGuest(`${command} is sampled and undisturbed`, `pinspect record -- ${command}`,
    (profile) => profile.assertTimes(profile.truth));
}

testInGuest('sleeps and polls are not cut short', 'pinspect record -- waits',
  (profile) => profile.assertCalledThrough('keep_busy'));

testInGuest('the guest reads its own recording as the host does', `
  pinspect record -- spin 100 >/dev/null
  pinspect export -f collapsed`, (profile) => {
  assert.match(profile.stdout, /;main;spin;burn;compute \d+$/m);
  assert.equal(profile.stdout, profile.read('export', '-f', 'collapsed'));
});

testInGuest('doctor promises Java frames', 'pinspect doctor', ({ stdout }) => assert.match(stdout, /Java frames +yes/));

testInGuest('the tarball works where it is unpacked', `
  mkdir /tmp/unpacked
  tar xzf /pinspect.tar.gz -C /tmp/unpacked
  /tmp/unpacked/*/bin/pinspect record --engine timer -- spin 200
  cd /tmp/unpacked/*
  ls lib/pinspect share/man/man1 share/java`, (profile) => {
  profile.assertTimes(profile.truth);
  for (const file of [/^libpfm\.so/m, /^pinspect\.1$/m, /^perfutil\.jar$/m]) assert.match(profile.stdout, file);
}, { tarball: true });
