// Many CPUs, some of them offline; little locked memory; and cgroups as systemd has them with v1.
import assert from 'node:assert/strict';
import { assertNear, sum } from '../e2e/support/profile.js';
import { hardware, testInGuest } from './guest.js';

// CPUs 33 to 39 are possible, and never start unless a test starts them.
Object.assign(hardware, {
  cpu: 'cortex-a57', shift: 0, devices: ['-machine', 'gic-version=3', '-smp', '40'], kernelOptions: 'maxcpus=33',
});

const turn = (cpu, state) => `echo ${state} >/sys/devices/system/cpu/cpu${cpu}/online`;
const onCpu = (cpu) => `taskset -c ${cpu}`;
// The emulator runs one CPU for long turns, so a recorder on another would lose samples.
const record = (cpu) => `${onCpu(cpu)} pinspect record`;
const untilRecording = 'until [ -s pinspect.data ]; do sleep 0.1; done';
const asRoot = { root: true };

/** The recorder has to wait for its CPU, so small rings lose a few samples, which are counted. */
function assertComplete(profile) {
  const [[, ms]] = profile.truth;
  const [{ name, lost }] = profile.info().events;
  const stacks = profile.read('export', '-f', 'collapsed', ...(name === 'wall' ? ['--state', 'running'] : []));
  const sampled = sum([...stacks.matchAll(/;spin\b.* (\d+)$/gm)].map(([, weight]) => Number(weight)));
  assertNear(sampled, ms, ms / 4, 'milliseconds that were sampled');
  assertNear(sampled + lost, ms, 0.15 * ms, 'with those that were lost');
  profile.assertCalledThrough('_start', 'main', 'spin');
}

testInGuest('the CPUs that are online have gaps', `${turn(1, 0)}
  cat /sys/devices/system/cpu/online /sys/devices/system/cpu/possible`,
({ stdout }) => assert.equal(stdout, '0,2-32\n0-39\n'), asRoot);

for (const [limit, event] of [[8192, 'wall'], [64, 'cpu'], [64, 'wall']]) {
  testInGuest(`a user records ${event} on 32 CPUs with \`ulimit -l ${limit}\``,
    `ulimit -l ${limit}; ${record(32)} -e ${event} -i 1ms -- spin 100`, (profile) => {
      assert.equal(profile.info().engine, 'perf');
      assert.doesNotMatch(profile.info().notes.join(), /ulimit -l/);
      assertComplete(profile);
    });
}

/** Runs the script while so many other recordings have their rings. */
const besideRecordings = (count, script) => `ulimit -l 64
  for i in $(seq ${count}); do
    pinspect record -o $i.data -- sh -c "touch $i.ready; until [ -e over ]; do sleep 0.5; done" &
    until [ -e $i.ready ]; do sleep 0.1; done
  done
  pinspect doctor >doctor; ${script}; touch over; wait; cat doctor`;

testInGuest("a user's second recording copies less of each stack, as doctor says",
  besideRecordings(1, `${record(32)} -- spin 100`), (profile) => {
    assert.match(profile.stdout, /locked memory +no .*30 KB of each stack[^]*will use the perf engine/);
    assert.match(profile.info().notes.join(), /only 30 KB of each stack.*ulimit -l/);
    assertComplete(profile);
  });

testInGuest('the third gets the timer engine, as doctor says',
  besideRecordings(2, `${record(32)} -- spin 100`), (profile) => {
    assert.match(profile.stdout, /^ +perf +no .*ulimit -l[^]*will use the timer engine/m);
    assert.match(profile.info().notes.join(), /timer engine was used.*other recordings.*ulimit -l/);
    assertComplete(profile);
  });

testInGuest('ptt and cpi count on the CPUs that are online', `ulimit -l 64
  pinspect ptt --json -- ${onCpu(32)} spin 20 | tail -n 1
  pinspect cpi -a --json -e cpu -- sleep 1`, ({ stdout }) => {
  const [ptt, cpi] = stdout.trim().split('\n').map((line) => JSON.parse(line));
  assertNear(ptt.threads[0].cpu_ns, 22e6, 4e6, 'the time of the thread');
  assertNear(cpi.events[0].count / cpi.elapsed_ns, 32, 1, 'CPUs that were counted');
}, { paranoid: 0 });

testInGuest('-a skips the CPUs that are offline, and takes in those that come online', `
  pinspect record -a -i 5ms & ${untilRecording}
  ${turn(2, 0)}; ${turn(35, 1)}; sleep 1; ${turn(2, 1)}; sleep 1
  ${onCpu(32)} spin 50; ${onCpu(35)} spin 50; ${onCpu(2)} spin 50; kill $!; wait $!`, (profile) => {
  assertNear(profile.total('spin') + profile.info().events[0].lost, 30, 4, 'samples on three CPUs');
  assert.doesNotMatch(profile.info().notes.join(), /came online/);
}, asRoot);

testInGuest('-p says that it misses a CPU that came online', `sleep 100 & idle=$!
  pinspect record -p $idle & ${untilRecording}
  ${turn(36, 1)}; kill $idle; wait $!`,
(profile) => assert.match(profile.info().notes.join(), /CPU 36 came online/), asRoot);

const service = '/system.slice/shop.service';
const recordService = (hierarchy, options) => `mkdir /tmp/${hierarchy}
  mount -t cgroup -o ${options} none /tmp/${hierarchy}; mkdir -p /tmp/${hierarchy}${service}
  mkfifo go; ${onCpu(32)} sh -c 'read line <go; spin 100' & echo $! >/tmp/${hierarchy}${service}/cgroup.procs; member=$!
  ${record(32)} --cgroup ${service} & ${untilRecording}
  spin 50 >/dev/null; echo >go; rm go; wait $member; kill $!; wait $!`;

testInGuest("cgroup v1: a service is found in systemd's hierarchy",
  recordService('systemd', 'none,name=systemd'), (profile) => {
    assert.equal(profile.info().command, `all processes in /tmp/systemd${service}`);
    assert.match(profile.info().notes.join(), /hierarchy without the perf_event controller/);
    assertComplete(profile);
  }, asRoot);

testInGuest('cgroup v1: one in the hierarchy of perf_event is watched on the CPUs',
  recordService('perf_event', 'perf_event'), (profile) => {
    assert.equal(profile.info().command, `all processes in /tmp/perf_event${service}`);
    assert.doesNotMatch(profile.info().notes.join(), /hierarchy/);
    assertComplete(profile);
  }, asRoot);
