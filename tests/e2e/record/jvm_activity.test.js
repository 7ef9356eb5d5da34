// What the events `jvm`, `exceptions` and `lock` tell of each JDK, beside the JVM's own logs and JFR.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { allJdks, inProject, jdks, needsPerf, newFolder, succeed } from '../support/harness.js';
import { assertNear, record, sum } from '../support/profile.js';
import { recordRunning, whileRunning } from '../support/running.js';
import { workloadArguments } from '../../workloads/real.js';

const classes = newFolder();
succeed([join(allJdks[0].home, 'bin/javac'), '-d', classes, inProject('tests/programs/Troubles.java')]);

const troubles = (jdk, ...args) => [jdk.java, '-cp', classes, ...(jdk.version >= 21 ? ['-XX:+EnableDynamicAgentLoading'] : []), ...args];
const events = (list) => ({ interval: 10, options: ['-e', list] });
const numbersIn = (file, pattern) => [...readFileSync(file, 'utf8').matchAll(pattern)].map(([, number]) => Number(number));
const stacksOf = (profile, event) => profile.read('export', '-e', event, '-f', 'collapsed', '-o', '-').trim().split('\n')
  .map((line) => [line.replace(/ \d+$/, '').replaceAll('_[j]', '').replaceAll('_[i]', ''), Number(/\d+$/.exec(line))]);
const countOf = (stacks, ending = '') => sum(stacks.filter(([stack]) => stack.endsWith(ending)).map(([, count]) => count));

/** The lengths in ms of the spans whose name or domain fits. */
function spansOf(profile, pattern) {
  const ends = profile.records('task_end');
  return profile.records('task_begin').flatMap((begin, i) => (pattern.test(`${begin.name}/${begin.domain}`) ? (ends[i].time_ns - begin.time_ns) / 1e6 : []));
}

for (const jdk of allJdks) {
  test(`each safepoint has the time that reaching it took, and who was late [${jdk.name}]`, needsPerf, () => {
    const log = join(newFolder(), 'log');
    const [flags, pattern, ms] = jdk.version > 12
      ? [[`-Xlog:safepoint:file=${log}`], /Reaching safepoint: (\d+) ns/g, 1e-6]
      : [jdk.version > 8 ? [`-Xlog:safepoint:file=${log}`] : [`-Xloggc:${log}`, '-XX:+PrintGCApplicationStoppedTime'], /Stopping threads took: ([\d.]+)/g, 1e3];
    const profile = record(events('cpu,jvm'), troubles(jdk, '-XX:+UseSerialGC', '-Xmx48m', ...flags, 'Troubles', 'safepoint', '2'));
    const logged = numbersIn(log, pattern).map((time) => time * ms).filter((time) => time > 10);
    const seen = spansOf(profile, /^reaching/).filter((time) => time > 10);

    // The last ones, with that of the exit, may come after the last reading.
    assert.ok(seen.length > 2 && seen.length >= logged.length - 2, `${seen} against ${logged}`);
    assertNear(sum(seen), sum(logged.slice(0, seen.length)), 0.05 * sum(seen), 'ms');
    assert.notEqual(spansOf(profile, /^safepoint: \w+CollectForAllocation/).length, 0);
    assert.notEqual(spansOf(profile, /Allocation Failure$/).length, 0);
    assert.match(profile.read('report', '--task', 'reaching a safepoint', '--thread', 'trouble*'), /^ *(9\d|100)\.\d+%.* Troubles\.digest$/m);
  });

  test(`exceptions are counted by class and place, with or without a stack trace [${jdk.name}]`, () => {
    const stacks = stacksOf(record(events('cpu,exceptions'), troubles(jdk, 'Troubles', 'counted_exceptions', '0')), 'exceptions');
    const made = { 'java.lang.NumberFormatException.forInputString;java.lang.NumberFormatException': 200_000, 'Troubles.charge;Troubles$Declined': 600_000 };

    assertNear(countOf(stacks), 800_000, 16_000, 'exceptions');
    for (const [ending, count] of Object.entries(made)) assertNear(countOf(stacks, ending), count, 0.05 * count, ending);
  });

  test(`a deadlock that began before we came has its waits, owners and cycle [${jdk.name}]`, needsPerf, () =>
    whileRunning(troubles(jdk, ...(jdk.version > 8 ? ['-Xcheck:jni'] : []), 'Troubles', 'deadlock'), ({ programPid: pid }) => {
      succeed(['sleep', '0.4']);
      const profile = recordRunning(pid, { ...events('auto'), seconds: 2 });
      const [first] = JSON.parse(profile.read('explain', '--json')).findings;
      const report = profile.read('report', '-e', 'lock');

      assert.deepEqual([first.title, first.functions.sort()], ['2 threads are in a deadlock', ['Troubles.audit', 'Troubles.withdraw']]);
      assert.match(report, /waiting for java.lang.Object\n +waited in 100.00% +Troubles.withdraw.*\n +taken in +100.00% +Troubles.audit/);
      assert.match(report, /waiting for .*NonfairSync\n +waited in 100.00% +Troubles.audit.*\n +taken in +100.00% +Troubles.withdraw/);
      assert.equal(/first probe/.test(report), jdk.version < 23);
    }));
}

for (const each of allJdks) {
  test(`threads have their names in Java [${each.name}]`, () => {
    const layouts = { '-XX:+UseSerialGC': 8, '-XX:-UseCompressedOops': 8, '-XX:+UseZGC': 17, '-XX:+UseCompactObjectHeaders': 25 };
    for (const flag of Object.keys(layouts).filter((name) => layouts[name] <= each.version)) {
      const threads = record({}, [each.java, flag, '-cp', classes, 'Troubles', 'hot_code', '1']).read('report', '--group-by', 'pool');
      assert.match(threads, /\[trouble-with-a-long-name-ä€\]/, flag);
    }
  });
}

const newest = jdks.at(-1);

test('pauses are those of the JVM\'s log', needsPerf, () => {
  const log = join(newFolder(), 'log');
  const profile = record(events('auto'),
    troubles(newest, `-Xlog:gc:file=${log}::filecount=0`, '-XX:+UseSerialGC', '-Xmx80m', 'Troubles', 'gc_pause', '3'));
  const pauses = sum(profile.records('collections').map((each) => each.pause_ns / 1e6));
  const loggedPauses = sum(numbersIn(log, /Pause .* ([\d.]+)ms/g));
  assertNear(pauses, loggedPauses, 0.05 * loggedPauses, 'ms of pauses');
});

test('javac\'s compilations and exceptions are as many as JFR counts', needsPerf, () => {
  const file = join(newFolder(), 'run.jfr');
  const settings = 'settings=none,+jdk.Compilation#enabled=true,+jdk.Compilation#threshold=0ms,+jdk.JavaExceptionThrow#enabled=true';
  const profile = record(events('cpu,jvm,exceptions'), [newest.java, `-XX:StartFlightRecording:${settings},filename=${file}`, ...workloadArguments('javac')]);
  const printed = (type) => succeed([join(newest.home, 'bin/jfr'), 'print', '--stack-depth', '1', '--events', `jdk.${type}`, file]).stdout;
  const logged = { compilations: printed('Compilation').match(/method = com\.sun\.tools\.javac\./g), exceptions: printed('JavaExceptionThrow').match(/thrownClass = com\.sun\.tools\.javac\./g) };

  // Only javac's own count, since JFR compiles and throws before it begins to.
  for (const [event, { length }] of Object.entries(logged)) {
    assertNear(countOf(stacksOf(profile, event).filter(([stack]) => /(^|;)com\.sun\.tools\.javac[^;]*$/.test(stack))), length, 0.05 * length, event);
  }
});

/** Runs the command, and stops it for a while once the shell's condition holds. */
const stalled = (condition, seconds, command) =>
  ['sh', '-c', `"$@" & until ${condition}; do :; done; kill -STOP $!; sleep ${seconds}; kill -CONT $!; wait $!`, 'sh', ...command];
const greatestOf = (profile, counter) => Math.max(...profile.records('counter').filter(({ name }) => name === counter).map(({ value }) => value));

test('a JVM that is slow to start has all its counters', needsPerf, () => {
  const log = join(newFolder(), 'log');
  const profile = record(events('cpu,jvm'), stalled('[ "$(cut -d" " -f2 /proc/$!/statm)" -gt 30000 ]', 2.5,
    troubles(newest, '-Xms512m', '-XX:+AlwaysPreTouch', `-Xlog:class+load:file=${log}`, 'Troubles', 'exceptions', '2')));
  const loaded = readFileSync(log, 'utf8').match(/ source: /g).length;

  assert.ok(greatestOf(profile, 'heap used, MB') > 0 && greatestOf(profile, 'compilations') > 0, profile.read('report', '-e', 'jvm'));
  assertNear(greatestOf(profile, 'classes loaded'), loaded, 0.05 * loaded, 'classes');
});

test('a long safepoint has its share for as long as it lasted', needsPerf, () => {
  const log = join(newFolder(), 'log');
  const profile = record(events('cpu,jvm'), troubles(newest, '-XX:+UseSerialGC', '-Xbatch', `-Xlog:safepoint:file=${log}`, 'Troubles', 'long_safepoint', '1'));
  const shares = profile.records('counter').filter(({ name }) => name === 'safepoints, %');
  const ms = sum(shares.slice(1).map(({ time_ns: end }, i) => shares[i].value / 100 * (end - shares[i].time_ns) / 1e6));
  const logged = sum(numbersIn(log, /Total: (\d+) ns/g)) / 1e6;

  assert.ok(logged > 300 && greatestOf(profile, 'safepoints, %') <= 100, JSON.stringify(shares));
  assertNear(ms, logged, 0.05 * logged, 'ms');
});

test('a method that is deoptimised again and again is counted each time', needsPerf, () => {
  const log = join(newFolder(), 'log');
  const profile = record(events('cpu,jvm'), troubles(newest, `-Xlog:jit+compilation=debug:file=${log}`, 'Troubles', 'deoptimization', '2'));
  const thrownAway = numbersIn(log, / (4) +Troubles::bill .*made not entrant/g).length;

  assert.ok(thrownAway > 5);
  assertNear(countOf(stacksOf(profile, 'deoptimizations'), 'Troubles.bill'), thrownAway, 3, 'times');
});

test('two locks of different holders are told apart, also within a class', () => {
  const report = record(events('lock'), troubles(newest, 'Troubles', 'two_locks', '2')).read('report');
  const holders = [...report.matchAll(/waiting for java.lang.Object #\d+ .*\n(?:.*\n)*? +taken in +\S+ +(\S+)/g)].map(([, name]) => name);

  assert.deepEqual(holders.sort(), ['Troubles.post', 'Troubles.stock']);
});
