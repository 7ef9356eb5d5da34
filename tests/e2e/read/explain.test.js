// `record -e auto` and `explain`, on programs with one known problem each.
import assert from 'node:assert/strict';
import { existsSync, mkdtempSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { allJdks, inProject, java, jdks, needs, needsPerf, newFolder, pinspect, program, startUntilReady, succeed } from '../support/harness.js';
import { launchBrowser, withReport } from '../support/page.js';
import { assertNear, record, sum } from '../support/profile.js';
import { needsRoot, recordRunning, whileRunning } from '../support/running.js';

const jdk = jdks.at(-1);
const auto = { interval: 5, options: ['-e', 'auto'] };
const quietly = jdk.version >= 21 ? ['-XX:+EnableDynamicAgentLoading'] : [];
const findingsOf = (profile, ...options) => JSON.parse(profile.read('explain', '--json', ...options)).findings;

function assertFirst(profile, kind, name) {
  const [first] = findingsOf(profile);
  assert.deepEqual([first?.kind, first?.functions[0]], [kind, `Troubles.${name}`], profile.read('explain'));
  assert.match(succeed(['sh', '-c', first.command], { env: { PATH: `${dirname(pinspect)}:/usr/bin` } }).stdout, /Troubles/);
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
  lock: ['post'],
};

for (const [kind, [name, ...flags]] of Object.entries(cases)) {
  test(`${kind} comes first, with ${name}`, needsPerf, () => {
    assertFirst(record(auto, java(jdk, ...flags, 'Troubles', kind, '4')), kind, name);
  });
}

const jdk21 = allJdks.find(({ version }) => version === 21);
test('pinning comes first', { ...needsPerf, ...needs(jdk21, 'there is no JDK 21') }, () => {
  assertFirst(record(auto, java(jdk21, 'Troubles', 'pinning', '2')), 'pinning', 'sleep');
});

test('a deadlock that began earlier is found in a running JVM', needsPerf, () =>
  whileRunning(java(jdk, ...quietly, 'Troubles', 'deadlock'), ({ programPid: pid }) => {
    const [first] = findingsOf(recordRunning(pid, { ...auto, seconds: 3 }));
    assert.deepEqual([first.kind, first.functions.sort()], ['deadlock', ['Troubles.audit', 'Troubles.withdraw']]);
  }));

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

test('the time to reach safepoints is that of the JVM\'s log', needsPerf, () => {
  const log = join(newFolder(), 'log');
  const profile = record(auto, java(jdk, ...cases.safepoint.slice(1), `-Xlog:safepoint:file=${log}`, 'Troubles', 'safepoint', '4'));
  const waits = [...readFileSync(log, 'utf8').matchAll(/Reaching safepoint: (\d+) ns/g)].map(([, ns]) => ns / 1e9);
  const [, seconds] = /reaching safepoints took ([\d.]+) s/.exec(profile.read('explain'));
  // The last ones, with that of the exit, come after the last reading.
  const [least, most] = [sum(waits.slice(0, -2)), sum(waits)];
  assertNear(Number(seconds), Math.min(Math.max(seconds, least), most), 0.05 * most, 'seconds');
});

test('a running native program gets the events that it can have', needsPerf, async () => {
  const running = await startUntilReady(['sh', '-c', 'echo "ready $$"; exec "$0" 60000', program('spin')]);
  try {
    const profile = recordRunning(running.programPid, { ...auto, seconds: 2 });
    assert.deepEqual(profile.info().events.map(({ name }) => name), ['cpu', 'wall', 'jvm']);
    assert.equal(findingsOf(profile).find(({ kind }) => kind === 'hot_code').functions[0], 'spin');
    assert.match(profile.read('report', '-e', 'jvm'), /RSS, MB/);
  } finally {
    process.kill(running.programPid);
    await running.finish();
  }
});

test('threads that share one CPU are starved', needsPerf, () => {
  const [cpu] = /(?<=Cpus_allowed_list:\s*)\d+/.exec(readFileSync('/proc/self/status', 'utf8'));
  const profile = record(auto, ['taskset', '-c', cpu, 'sh', '-c', '"$0" 400 & "$0" 400 & "$0" 400; wait', program('spin')]);
  assert.deepEqual(findingsOf(profile).map(({ kind, functions }) => [kind, functions[0]]), [['cpu_starvation', 'spin'], ['hot_code', 'spin']]);
});

const [, v1, own] = /^\d+:([^:]*\bcpu\b[^:]*):(.*)/m.exec(readFileSync('/proc/self/cgroup', 'utf8')) ?? /^0:():(.*)/m.exec(readFileSync('/proc/self/cgroup', 'utf8'));
test('a CPU quota that is used up comes first', { ...needsPerf, ...needsRoot }, (context) => {
  const folder = mkdtempSync(join('/sys/fs/cgroup', v1, own, 'pinspect-test-'));
  try {
    const quota = join(folder, v1 ? 'cpu.cfs_quota_us' : 'cpu.max');
    if (!existsSync(quota) && !process.env.CI) return context.skip('the cpu controller is not delegated to this cgroup');
    writeFileSync(quota, '30000');
    const profile = record(auto, ['sh', '-c', 'echo $$ >"$0/cgroup.procs" && exec "$@"', folder, ...java(jdk, 'Troubles', 'hot_code', '3')]);
    assertFirst(profile, 'throttling', 'digest');
  } finally {
    rmdirSync(folder);
  }
});

test('a profile that lacks much gets no finding about shares', () => {
  const profile = record({ engine: 'timer' }, ['sh', '-c', '"$0" 300; "$1" 600', program('spin'), program('spin_static')]);
  assert.deepEqual(findingsOf(profile).map(({ kind }) => kind), ['untrusted']);
});

for (const each of allJdks) {
  test(`threads have their names in Java [${each.name}]`, () => {
    const classes = newFolder();
    const layouts = { '-XX:+UseSerialGC': 8, '-XX:-UseCompressedOops': 8, '-XX:+UseZGC': 17, '-XX:+UseCompactObjectHeaders': 25 };
    succeed([join(each.home, 'bin/javac'), '-d', classes, inProject('tests/programs/Troubles.java')]);
    for (const flag of Object.keys(layouts).filter((name) => layouts[name] <= each.version)) {
      const threads = record({}, [each.java, flag, '-cp', classes, 'Troubles', 'hot_code', '1']).read('report', '--group-by', 'pool');
      assert.match(threads, /\[trouble-with-a-long-name-ä€\]/, flag);
    }
  });
}
