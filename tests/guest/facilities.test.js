// PerfUtil on a machine where nothing else runs: idle time, hooks, and cgroup v2. Two cycles an instruction.
import assert from 'node:assert/strict';
import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { newFolder } from '../e2e/support/harness.js';
import { assertNear, truthOf } from '../e2e/support/profile.js';
import { lines, testCounters } from './counter_checks.js';
import { hardware, testInGuest } from './guest.js';

const disk = join(newFolder(), 'disk');
writeFileSync(disk, '');
truncateSync(disk, 64 << 20);
// The kernel has this driver built in.
Object.assign(hardware, {
  shift: 1,
  devices: ['-drive', `file=${disk},format=raw,if=none,id=disk`, '-device', 'nvme,serial=1,drive=disk'],
});
const root = { root: true };

testCounters(2);

testInGuest('AI is within 3 points of a load that keeps step with the tick',
  'facilities idle 30 & sleep 0.1; pinspect ai --json 0.8 1; wait; pinspect ai 0.5 2', ({ stdout }) => {
    const [command, own] = lines(stdout);
    const percent = (ns) => 100 * ns / own.elapsed_ns;
    assertNear(percent(own.own_ns), 32, 4, 'the load');
    assertNear(percent(own.busy_ns), percent(own.own_ns), 3, 'busy, from C');
    assertNear(percent(own.idle_ns), 100 - percent(own.own_ns), 3, 'idle, from C');
    assertNear(command.all.busy, percent(own.own_ns), 3, 'busy');
    assertNear(command.all.idle, 100 - percent(own.own_ns), 3, 'idle');
    assert.deepEqual(command.cpus, [{ cpu: 0, ...command.all }]);
    assert.equal(stdout.match(/^[\d:]{8} +all +(9[789]|100)\.\d\d%( +\d\.\d\d%){3}\n +0 /gm).length, 2, stdout);
  });

testInGuest('without reports from the kernel, ptt has every thread from its context switches',
  'pinspect ptt --json -- thread_loads', ({ stdout }) => {
    const [{ threads, unattributed, total }] = lines(stdout);
    assert.deepEqual([threads.length, truthOf(stdout).length], [204, 3]);
    for (const [name, ms] of truthOf(stdout))
      assertNear(threads.find((thread) => thread.name === name).cpu_ns / 1e6, ms, 2, name);
    assert.equal(threads.filter(({ name, cpu_ns: ns }) => name === 'brief' && ns >= 0.8e5).length, 200);
    assert.ok(unattributed.cpu_ns < 0.01 * total.cpu_ns, stdout);
  });

testInGuest('interrupt and dispatcher hooks deliver events, and the queries see them', `queries
  pinspect record -e sched -- sh -c 'spin 30 >/dev/null; sleep 0.01; queries'`, (profile) => {
  const [before, during] = lines(profile.stdout);
  assert.deepEqual([before.AreInterruptHooksSupported, before.IsDispatchHookSupported], [true, true]);
  assert.deepEqual([before.AreInterruptsHooked, before.IsDispatcherHooked], [false, false]);
  assert.deepEqual([during.AreInterruptsHooked, during.IsDispatcherHooked], [true, true]);
  // The tick alone interrupts every 4 ms.
  assert.ok(profile.records('interrupt').length >= 7);
  assert.ok(profile.records('context_switch').length >= 4);
}, root);

testInGuest('so do those of the trace facility, each by its own major', `pinspect swtrace init
  for major in 4 18 16; do
    pinspect swtrace enable $major; pinspect swtrace on; queries; spin 20 >/dev/null; sleep 0.01
    pinspect swtrace off; pinspect swtrace disable $major
  done
  queries; pinspect swtrace get pinspect.data; pinspect swtrace free`, (profile) => {
  assert.deepEqual(
    lines(profile.stdout).map((answers) => [answers.AreInterruptsHooked, answers.IsDispatcherHooked, answers.IsTprofActive]),
    [[true, false, false], [false, true, false], [false, false, true], [false, false, false]]);
  assert.ok(profile.records('interrupt').length >= 5 && profile.records('context_switch').length >= 4);
}, root);

testInGuest('a user has the dispatcher hook, but not that of interrupts', 'pinspect record -e sched -- queries',
  ({ stdout }) => {
    const [answers] = lines(stdout);
    assert.deepEqual([answers.AreInterruptsHooked, answers.IsDispatcherHooked], [false, true]);
    assert.match(answers.whyAreInterruptHooksSupported, /tracepoints need root/);
    assert.match(answers.whyIsRmssSupported, /no cgroup file system/);
  });

testInGuest('without the firmware\'s word and /proc/stat, two answers turn to no', `queries
  mount -t tmpfs none /sys/firmware; touch empty; mount --bind empty /proc/stat
  queries; pinspect ai || echo refused
  umount /sys/firmware /proc/stat`, ({ stdout, stderr }) => {
  assert.deepEqual(lines(stdout).map((answers) => [answers.IsVirtualMachine, answers.IsAiSupported]),
    [[true, true], [false, false]]);
  assert.match(stderr, /\/proc\/stat has no CPU times/);
}, root);

const tree = '/sys/fs/cgroup/delegated';

/** Runs a command as the user in that cgroup, and then lists what is left of ours. */
const asUserIn = (cgroup, command) => `sh -c 'echo $$ >${cgroup}/cgroup.procs; exec nsenter -S 1000 -G 1000 ${command}'
  echo "left: $(find ${tree} -name 'pinspect*')$(cat ${tree}/cgroup.subtree_control)."`;

testInGuest('cgroup v2: RMSS finds the knee in a subtree that is delegated to it alone', `
  mount -t cgroup2 none /sys/fs/cgroup
  echo +memory >/sys/fs/cgroup/cgroup.subtree_control
  mkdir ${tree}; chown -R 1000 ${tree}
  mkdir /mnt; mke2fs /dev/nvme0n1 >/dev/null; mount -t ext4 /dev/nvme0n1 /mnt; chmod 777 /mnt
  export DATA=/mnt/data
  nsenter -S 1000 -G 1000 dd if=/dev/zero of=$DATA bs=1M count=16
  ${asUserIn(tree, 'pinspect rmss --json --from 12 --to 28 --step 8 -- working_set 16')}`, ({ stdout }) => {
  const [{ runs, knee_bytes: knee }] = lines(stdout);
  assert.equal(knee, 20 << 20, stdout);
  assert.ok(runs.at(-1).refaults > 4096 && runs.at(-1).peak_bytes <= 12.5 * 2 ** 20, stdout);
  assert.ok(runs[1].read_bytes >= 16 << 20, stdout);
  assert.match(stdout, /^left: \.$/m);
}, root);

testInGuest('cgroup v2: from a leaf of such a subtree, an OOM kill is the result', `
  mkdir ${tree}/leaf; chown -R 1000 ${tree}; echo +memory >${tree}/cgroup.subtree_control
  ${asUserIn(`${tree}/leaf`, 'sh -c "queries; pinspect rmss --json --no-trial -c 8M -- working_set 16; true"')}`,
({ stdout }) => {
  const [answers, { runs: [run] }] = lines(stdout);
  assert.equal(answers.IsRmssSupported, true);
  assert.deepEqual([run.oom_kills, run.signal], [1, 9]);
  assert.match(stdout, /^left: memory\.$/m);
}, root);

testInGuest('cgroup v2: without a delegated subtree, RMSS names the cure', 'pinspect rmss -c 64 -- true',
  ({ stderr }) => assert.match(stderr, /not delegated to this user; .*Delegate=yes/), { status: 1 });
