// `record -e auto` and `explain`, on programs with one known problem each.
import assert from 'node:assert/strict';
import { existsSync, mkdtempSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { allJdks, java, jdks, needs, needsPerf, newFolder, pinspect, program, startUntilReady, succeed } from '../support/harness.js';
import { launchBrowser, withReport } from '../support/page.js';
import { assertNear, record, sum } from '../support/profile.js';
import { workloadArguments } from '../../workloads/real.js';
import { asNobody, needsRoot, publicFolder, recordRunning, whileRunning } from '../support/running.js';

const jdk = jdks.at(-1);
const auto = { interval: 10, options: ['-e', 'auto'] };
const quietly = jdk.version >= 21 ? ['-XX:+EnableDynamicAgentLoading'] : [];
const findingsOf = (profile, ...options) => JSON.parse(profile.read('explain', '--json', ...options)).findings;

function assertFirst(profile, kind, name) {
  const [first] = findingsOf(profile);
  assert.deepEqual([first?.kind, first?.functions[0]], [kind, `Troubles.${name}`], profile.read('explain'));
  assert.match(succeed(['sh', '-c', first.command], { env: { PATH: `${dirname(pinspect)}:/usr/bin` } }).stdout, /Troubles|safepoint: ThreadDump/);
  return first;
}

const cases = {
  hot_code: ['digest'],
  safepoint: ['digest', '-XX:+UseSerialGC', '-Xmx48m'],
  gc_pause: ['churn', '-XX:+UseSerialGC', '-Xmx80m'],
  allocation_stall: ['churn', '-XX:+UseZGC', '-Xmx72m'],
  deoptimization: ['bill'],
  exceptions: ['validate'],
  heap_growth: ['logIn', '-XX:+UseSerialGC', '-Xmn8m'],
  native_growth: ['archive'],
  lock: ['post'],
};

for (const [kind, [name, ...flags]] of Object.entries(cases)) {
  test(`${kind} comes first, with ${name}`, needsPerf, () => {
    assertFirst(record(auto, java(jdk, ...flags, 'Troubles', kind, '4')), kind, name);
  });
}

test('allocation stalls take as long as the JVM\'s log says', needsPerf, () => {
  const log = join(newFolder(), 'log');
  const profile = record(auto, java(jdk, `-Xlog:gc:file=${log}`, '-XX:+UseZGC', '-Xmx72m', 'Troubles', 'allocation_stall', '3'));
  const logged = sum([...readFileSync(log, 'utf8').matchAll(/Allocation Stall \(.* ([\d.]+)ms/g)].map(([, ms]) => Number(ms)));
  assertNear(1000 * /That took ([\d.]+) s/.exec(profile.read('explain'))[1], logged, 0.05 * logged, 'ms of stalls');
  assert.ok(profile.records('task_begin').some(({ name }) => name.startsWith('allocation stall')));
});

const otherShapes = {
  explicit_gc: ['gc_pause', 'tidy', /cause is System\.gc\(\)/],
  thread_dumps: ['safepoint', 'watch', /operation is ThreadDump/],
  rare_holder: ['lock', 'rebuild', /One lock, java\.util\.ArrayList\S*, has 100%/],
  native_growth: ['native_growth', 'archive', /in the first, second and last third/],
  transfers: ['deadlock', 'transfer', /Each holds a lock/],
};

for (const [trouble, [kind, name, evidence]] of Object.entries(otherShapes)) {
  test(`in a running JVM, ${trouble} gives ${kind} with ${name}`, needsPerf, () =>
    whileRunning(java(jdk, ...quietly, 'Troubles', trouble), ({ programPid: pid }) => {
      assert.match(assertFirst(recordRunning(pid, { ...auto, seconds: 2 }), kind, name).evidence, evidence);
    }));
}

// ZGC tells of an object only once that is old and a major collection has come.
for (const flags of [['-XX:+UseShenandoahGC'], ['-XX:+UseZGC', '-XX:MaxTenuringThreshold=0', '-XX:ZCollectionInterval=0.3']]) {
  test(`a leak is found under ${flags[0]}`, needsPerf, () => {
    assertFirst(record(auto, java(jdk, ...flags, '-Xmx200m', 'Troubles', 'heap_growth', '4')), 'heap_growth', 'logIn');
  });
}

test('the concurrent cycles of Shenandoah are no pauses', needsPerf, () => {
  const profile = record(auto, java(jdk, '-XX:+UseShenandoahGC', '-Xmx200m', 'Troubles', 'busy_collector', '3'));
  assert.ok(!findingsOf(profile).some(({ kind }) => kind === 'gc_pause'), profile.read('explain'));
});

test('two classes that initialize each other are a deadlock', needsPerf, () => {
  const [first] = findingsOf(record(auto, java(jdk, 'Troubles', 'class_cycle', '3')));
  assert.equal(first.kind, 'deadlock');
  assert.match(first.functions[0], /^Troubles\$(Prices|Taxes)\.<clinit>/);
});

test('threads that wait in several places for one slow holder are no deadlock', needsPerf, () => {
  const kinds = findingsOf(record(auto, java(jdk, 'Troubles', 'slow_holder', '3'))).map(({ kind }) => kind);
  assert.deepEqual([kinds[0], kinds.includes('deadlock')], ['lock', false]);
});

test('a collector that works hard beside the program gives allocation', needsPerf, () => {
  const flags = ['-XX:+UseZGC', '-Xmx600m', '-XX:ZCollectionInterval=0.01'];
  const [first] = findingsOf(record(auto, java(jdk, ...flags, 'Troubles', 'busy_collector', '3')));
  assert.deepEqual([first.kind, first.functions[0]], ['allocation', 'Troubles.churn']);
});

test('javac is warming up, which is no alarm, and with a tiny code cache that is one', needsPerf, () => {
  const javac = (...flags) => findingsOf(record(auto, [jdk.java, ...flags, ...workloadArguments('javac')]));
  assert.deepEqual(javac().filter(({ problem }) => problem), []);
  // Adapters have a segment of their own, since the JVM fails when it has no room for one.
  const tiny = ['-XX:+SegmentedCodeCache', '-XX:ReservedCodeCacheSize=10m', '-XX:NonNMethodCodeHeapSize=8m', '-XX:-UseCodeCacheFlushing'];
  assert.equal(javac(...tiny)[0].kind, 'code_cache');
});

test('a range is compared with the time before it', needsPerf, () => {
  const profile = record(auto, java(jdk, 'Troubles', 'later_lock', '6'));
  const [first, second] = findingsOf(profile, '--from', '3.5s');
  assert.deepEqual([first.kind, first.usual, second.kind], ['lock', false, 'unusual']);
  assert.deepEqual(second.functions[0], 'Troubles.post');
  assert.equal(findingsOf(profile).some((finding) => 'usual' in finding), false);
});

const jdk21 = allJdks.find(({ version }) => version === 21);
test('pinning comes first', { ...needsPerf, ...needs(jdk21, 'there is no JDK 21') }, () => {
  assertFirst(record(auto, java(jdk21, 'Troubles', 'pinning', '2')), 'pinning', 'fetch');
});

test('a running JVM gives its pauses, but not those of its past, and the page says the same', needsPerf, () =>
  whileRunning(java(jdk, ...quietly, ...cases.gc_pause.slice(1), 'Troubles', 'gc_pause'), async ({ programPid: pid }) => {
    succeed(['sleep', '1']);
    const profile = recordRunning(pid, { ...auto, seconds: 2 });
    const { title } = assertFirst(profile, 'gc_pause', 'churn');
    assert.ok(sum(profile.records('collections').map((pauses) => pauses.pause_ns)) < profile.info().duration_ns);

    const file = join(newFolder(), 'page.html');
    const browser = await launchBrowser();
    profile.read('export', '-o', file);
    await withReport(await browser.newPage(), file, '', async (page) => {
      assert.ok((await page.locator('.finding.worrying h3').allTextContents()).includes(title));
    }).finally(() => browser.close());
  }));

test('a running native program gets the events that it can have', needsPerf, async () => {
  const running = await startUntilReady(['sh', '-c', 'echo "ready $$"; exec "$0" 60000', program('spin')]);
  try {
    const profile = recordRunning(running.programPid, { ...auto, seconds: 2 });
    assert.deepEqual(profile.info().events.map(({ name }) => name), ['cpu', 'wall', 'jvm', 'lock', 'rss', 'holders']);
    assert.equal(findingsOf(profile).find(({ kind }) => kind === 'hot_code').functions[0], 'spin');
    assert.match(profile.read('report', '-e', 'jvm'), /RSS, MB/);
  } finally {
    process.kill(running.programPid);
    await running.finish();
  }
});

test('a lock that a native program has built itself is found by its name', needsPerf, () => {
  const [first] = findingsOf(record(auto, [program('own_lock')]));
  assert.deepEqual([first.kind, first.functions], ['lock', ['ledger_lock_acquire']]);
});

test('time in a kernel that may not be sampled comes before the hot code', { ...needsPerf, ...needsRoot }, () => {
  const cwd = publicFolder();
  succeed([...asNobody, join(cwd, 'bin/pinspect'), 'record', '--', 'dd', 'if=/dev/zero', 'of=/dev/null', 'bs=1M', 'count=20000'], { cwd });
  const { findings } = JSON.parse(succeed([pinspect, 'explain', '--json'], { cwd }).stdout);
  const isHidden = Number(readFileSync('/proc/sys/kernel/perf_event_paranoid', 'utf8')) >= 2;
  assert.equal(findings[0].kind, isHidden ? 'kernel_time' : 'hot_code');
});

test('threads that share one CPU are starved', needsPerf, () => {
  const [cpu] = /(?<=Cpus_allowed_list:\s*)\d+/.exec(readFileSync('/proc/self/status', 'utf8'));
  const profile = record(auto, ['taskset', '-c', cpu, 'sh', '-c', '"$0" 400 & "$0" 400 & "$0" 400; wait', program('spin')]);
  assert.deepEqual(findingsOf(profile).map(({ kind, functions }) => [kind, functions[0]]), [['cpu_starvation', 'spin'], ['hot_code', 'spin']]);
});

/** Records Troubles in a cgroup with one limit, whose file is named for cgroup v1 and v2. */
function recordLimited(context, controller, files, limit, args) {
  const cgroups = readFileSync('/proc/self/cgroup', 'utf8');
  const [, v1, own] = RegExp(`^\\d+:([^:]*\\b${controller}\\b[^:]*):(.*)`, 'm').exec(cgroups) ?? /^0:():(.*)/m.exec(cgroups);
  const folder = mkdtempSync(join('/sys/fs/cgroup', v1, own, 'pinspect-test-'));
  try {
    const file = join(folder, files[v1 ? 0 : 1]);
    if (!existsSync(file) && !process.env.CI) return context.skip(`the ${controller} controller is not delegated to this cgroup`);
    writeFileSync(file, limit);
    return record(auto, ['sh', '-c', 'echo $$ >"$0/cgroup.procs" && exec "$@"', folder, ...java(jdk, ...args)]);
  } finally {
    rmdirSync(folder);
  }
}

test('a CPU quota that is used up comes first', { ...needsPerf, ...needsRoot }, (context) => {
  const profile = recordLimited(context, 'cpu', ['cpu.cfs_quota_us', 'cpu.max'], '30000', ['Troubles', 'hot_code', '3']);
  if (profile) assertFirst(profile, 'throttling', 'digest');
});

test('a memory limit that is nearly reached comes first', { ...needsPerf, ...needsRoot }, (context) => {
  const profile = recordLimited(context, 'memory', ['memory.limit_in_bytes', 'memory.max'], '1100M',
    ['-XX:+UseSerialGC', '-Xms1000m', '-Xmx1000m', '-XX:+AlwaysPreTouch', 'Troubles', 'hot_code', '3']);
  if (profile) assert.equal(findingsOf(profile)[0].kind, 'memory_limit', profile.read('report', '-e', 'jvm'));
});

test('a profile that lacks much gets no finding about shares', () => {
  const profile = record({ engine: 'timer' }, ['sh', '-c', '"$0" 300; "$1" 600', program('spin'), program('spin_static')]);
  assert.deepEqual(findingsOf(profile).map(({ kind }) => kind), ['untrusted']);
});
