// Hardware counters, at one instruction a cycle, on a CPU model that libpfm4 knows.
import assert from 'node:assert/strict';
import { assertNear } from '../e2e/support/profile.js';
import { assertLoop, countOf, lines, loop, testCounters } from './counter_checks.js';
import { hardware, testInGuest } from './guest.js';

Object.assign(hardware, { shift: 0, cpu: 'cortex-a57' });

testCounters(1);

testInGuest('more events than counters take turns, and are scaled', `counting multiplexed
  pinspect cpi -e cycles,instructions,r8,r08,r008,r0008,r00008,r000008,r0000008 -- counting loop`, ({ stdout }) => {
  assert.equal(lines(stdout).length, 12);
  for (const { value, raw } of lines(stdout)) {
    assertLoop(value, 'the estimate', 0.01);
    assert.ok(raw < 0.9 * loop, stdout);
  }
  assert.match(stdout, /^ +(3[6-9]|4[0-4]),[\d,]+ {2}r008 {2}\(scaled up from \d\d\.\d% of the time\)$/m);
});

testInGuest('the model\'s own events and raw codes are counted and sampled', `pinspect cpi --list --json
  pinspect cpi --json -e inst_retired,R0x08,instructions -- counting loop
  pinspect record -e INST_RETIRED,r11 -i 500k -- counting loop`, (profile) => {
  const [list, counted] = lines(profile.stdout);
  assert.ok(list.model.some(({ name }) => name === 'arm_ac57::INST_RETIRED'));
  assert.equal(list.generic.find(({ name }) => name === 'cycles').available, true);
  assertLoop(countOf(counted, 'inst_retired'), 'inst_retired', 0.02);
  assert.equal(new Set(counted.events.map(({ count }) => count)).size, 1);
  for (const event of ['INST_RETIRED', 'r11']) {
    const [, samples] = /;main;run_scenario;loop;run (\d+)$/m.exec(profile.read('export', '-f', 'collapsed', '-e', event));
    assertLoop(samples * 500e3, event, 0.1);
  }
});

testInGuest('CPI of a thread, a process and a processor from C', 'counting cpi', ({ stdout }) => {
  assert.equal(lines(stdout).length, 3);
  for (const [index, { instructions, cpi }] of lines(stdout).entries()) {
    // Starting a thread takes instructions too.
    assertLoop(instructions, `scope ${index}`, index === 0 ? 0.0001 : 0.001);
    assertNear(cpi, 1, 0.001, 'CPI');
  }
}, { paranoid: 0 });

testInGuest('cpi follows a running process into a new thread',
  'counting after-a-pause & sleep 0.05; pinspect cpi --json -p $!', ({ stdout }) => {
    assertLoop(countOf(lines(stdout)[0], 'instructions'), 'instructions', 0.001);
  });

testInGuest('cpi counts each CPU, also in the kernel, and at intervals', `pinspect cpi -a --json -- counting loop
  pinspect cpi -a --json --mode kernel -- counting loop
  pinspect cpi -a --json -i 50ms -d 175ms`, ({ stdout }) => {
  const [both, kernel, ...intervals] = lines(stdout);
  assert.deepEqual(both.cpus, [{ cpu: 0, cpi: both.cpi, events: both.events }]);
  assertLoop(countOf(both, 'instructions') - countOf(kernel, 'instructions'), 'user mode', 0.05);
  assert.deepEqual(intervals.map((each) => Math.round(each.elapsed_ns / 25e6)), [2, 2, 2, 1]);
}, { root: true });

for (const [what, command, cause] of [
  ['each CPU', 'cpi -a -d 1s', /whole CPUs needs CAP_PERFMON/],
  ['the kernel', 'cpi --mode both -- true', /perf_event_paranoid is 2; set it to 1/],
  ['a process of root', 'cpi -p 1', /process 1: it is another user's/],
  ['an event that this CPU lacks', 'cpi -e bus-cycles -- true', /cannot count bus-cycles: this CPU has no such/],
]) {
  testInGuest(`a user cannot count ${what}, and is told why`, `pinspect ${command}`,
    ({ stderr }) => assert.match(stderr, cause), { status: 1 });
}

// This kernel does not report a thread's counts at its end, so its counters start when it is found.
testInGuest('ptt gives the loop to its thread', `pinspect ptt --json -e instructions,cycles -- counting thread
  counting after-a-pause & sleep 0.05; pinspect ptt --json -e instructions,cycles -p $!`, ({ stdout }) => {
  for (const { threads } of lines(stdout)) {
    assert.deepEqual(threads.map(({ name }) => name), ['looper', 'counting']);
    assertLoop(threads[0].metrics[0], 'instructions', 0.4);
    assertNear(threads[0].cpi, 1, 0.001, 'CPI');
  }
  const [{ threads, total }] = lines(stdout);
  assertLoop(total.metrics[0], 'all instructions', 0.01);
  assertLoop(threads[0].cpu_ns, 'nanoseconds', 0.02);
});

testInGuest('PTT reads counters by a system call, or without one where the kernel allows', `counting ptt
  counting ptt-without-read || echo '{}'
  sysctl -qw kernel.perf_user_access=1
  counting ptt-without-read`, ({ stdout }) => {
  const [byCall, refused, direct] = lines(stdout);
  assert.deepEqual(refused, {});
  for (const count of [...Object.values(byCall), ...Object.values(direct)]) assertLoop(count, 'the count');
}, { root: true });

const counterQueries = ['IsEventTprofSupported', 'IsCpiSupported', 'IsPerfCtrAccessSupported', 'IsPerfCtrEventAccessSupported'];

testInGuest('the queries find the counters', 'queries', ({ stdout }) => {
  const [answers] = lines(stdout);
  for (const name of counterQueries) assert.equal(answers[name], true, name);
  assert.deepEqual([answers.IsCallstackSamplingSupported, answers.IsEventCallstackSamplingSupported], [true, true]);
  assert.equal(answers.GetSystemAddressRangeStart, '0xffff000000000000');
});

testInGuest('perf_event_paranoid 3 takes them away', 'queries; pinspect ptt -- counting thread', ({ stdout, stderr }) => {
  const [answers] = lines(stdout);
  for (const name of [...counterQueries, 'IsDispatchHookSupported'])
    assert.match(answers[`why${name}`], /perf_event_paranoid is 3/, name);
  assert.deepEqual([answers.IsTprofSupported, answers.IsPttSupported], [true, true]);
  assert.match(stderr, /looking at \/proc instead.*perf_event_paranoid is 3/);
  assert.match(stdout, / looper$/m);
}, { paranoid: 3 });
