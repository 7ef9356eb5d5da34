// record -e alloc and -e lock, and the collections in every recording of a JVM.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { allJdks, java, jdks, newFolder, pinspect, run, succeed } from '../support/harness.js';
import { agent, env, parseTrees, truths } from '../support/jprof.js';
import { assertNear, record, sum, totalsOf } from '../support/profile.js';
import { recordRunning, until, whileRunning } from '../support/running.js';

const threadsOf = (pid) => readdirSync(`/proc/${pid}/task`).map((tid) => {
  try {
    return readFileSync(`/proc/${pid}/task/${tid}/comm`, 'utf8').trim();
  } catch {
    return 'ended';
  }
});

for (const jdk of jdks) {
  test(`sampled bytes are within 3 points, and what is retained leads live [${jdk.name}]`, () => {
    // 3 points are 4.5 standard errors at 5,600 samples.
    let profile;
    for (let seconds = 0.75; !profile || profile.info().samples < 5600; seconds *= 2)
      profile = record({ event: 'alloc', interval: 65536 }, java(jdk, '-Xmn32m', 'AllocSites', `${seconds}`));
    const truth = truths(profile.stdout, 'bytes');
    const all = sum(truth.map(([, bytes]) => bytes));
    const allocated = totalsOf(profile, 'alloc', 'bytes');
    for (const [frame, bytes] of truth) assertNear(allocated(frame) / all, bytes / all, 0.03, frame);
    assert.ok(allocated('AllocSites.mediumArrays', 'byte[]') >= 0.99 * allocated('AllocSites.mediumArrays'));
    assert.ok(allocated('[broken]') + allocated('[truncated]') <= 0.002 * allocated());

    const live = totalsOf(profile, 'live', 'bytes');
    for (const frame of ['AllocSites.smallObjects', 'AllocSites.mediumArrays'])
      assert.ok(live('AllocSites.retained') > live(frame), frame);
    // The last collection may have come while the program held one.
    assert.ok(live('AllocSites.hugeArrays') < 2 * 4e6);
  });

  test(`waits are within 3 points, and each lock's holder is named [${jdk.name}]`, () => {
    // On a busy machine, the time may be over before the threads have done much.
    let profile;
    for (let seconds = 1.5; !profile || truths(profile.stdout, 'calls').some(([, count]) => count < 200); seconds *= 2)
      profile = record({ event: 'lock', interval: '100us' }, java(jdk, 'LockFight', `${seconds}`));
    const truth = truths(profile.stdout, 'wait_ms');
    const all = sum(truth.map(([, ms]) => ms));
    const waited = totalsOf(profile, 'lock', 'ns');
    const sampled = sum(truth.map(([frame]) => waited(frame)));
    for (const [frame, ms] of truth) assertNear(waited(frame) / sampled, ms / all, 0.03, frame);
    assertNear(sampled / 1e6 / all, 1, 0.1, 'sampled over measured waiting');
    assert.equal(waited('LockFight.idle'), 0);

    const report = profile.read('report');
    assert.match(report, /waiting for LockFight\$Gate\n {2}waited in .* LockFight\.viaMonitor[^]*LockFight\.hold < LockFight\.viaMonitor/);
    assert.match(report, /ReentrantLock\$NonfairSync( #\d+ of process \d+)?\n {2}waited in .* LockFight\.viaReentrant[^]*LockFight\.hold < LockFight\.viaReentrant/);
    assert.equal(profile.read('report', '-n', '1').match(/ of waiting for \S+.*\n {2}waited in/g).length, 1);
    assert.equal(totalsOf(profile, 'holders', 'ns')('LockFight.uncontended'), 0);
  });

  test(`a running JVM gives both events, twice, and is left as it was [${jdk.name}]`, () =>
    whileRunning(java(jdk, '-Xcheck:jni', '-XX:TLABSize=64k', '-XX:-ResizeTLAB', ...(jdk.version >= 21 ? ['-XX:+EnableDynamicAgentLoading'] : []), 'Contended'),
      async ({ programPid }) => {
        let tries = 0;
        for (const events of ['alloc,lock', 'cpu,lock,live']) {
          await until(() => {
            const profile = recordRunning(programPid, { seconds: 0.8, event: events, interval: 'alloc=32k' });
            const waited = totalsOf(profile, 'lock', 'ns');
            if (!events.includes('cpu')) assert.doesNotMatch(profile.read('info'), /DebugNonSafepoints/);
            assert.ok(++tries < 12, profile.read('report', '-e', 'lock'));
            return waited('Contended.viaMonitor', 'Contended$Gate') > 0 && waited('Contended.viaReentrant') > 0 &&
              totalsOf(profile, 'alloc', 'bytes')('Contended.hold', 'byte[]') > 0;
          }, 'the program has had time to run');
        }
        await until(() => !threadsOf(programPid).includes('pinspect'), 'our threads have ended');
      }));

  test(`collections are recorded, and an idle pool is no contention [${jdk.name}]`, () => {
    const profile = record({ options: ['-e', 'cpu,lock'] }, java(jdk, '-XX:+UseSerialGC', 'KnownEvents'));
    assert.equal(sum(profile.records('collections').map(({ count }) => count)), 3);
    const [session] = profile.records('session');
    const [begins, ends] = ['task_begin', 'task_end'].map((type) => profile.records(type));
    assert.ok(begins.length > 0 && begins.length === ends.length);
    for (const [i, begin] of begins.entries()) {
      assert.equal(begin.kind, 'gc');
      assert.ok(session.time_ns < begin.time_ns && begin.time_ns < ends[i].time_ns);
      assert.ok(ends[i].time_ns < profile.records('end')[0].time_ns);
    }
    assert.match(profile.read('report'), /^GC +3 pauses took/m);
    const waited = totalsOf(profile, 'lock', 'ns');
    assert.equal(waited('KnownEvents.listen') + waited('java.util.concurrent.LinkedBlockingQueue.take'), 0);
  });
}

/** Only the unwinder knows a frame's tier. */
function hasUnwoundHolder(profile) {
  const { id } = profile.records('event').find(({ name }) => name === 'holders');
  return profile.records('sample').some(({ event, frames }) => event === id && frames.some(({ tier }) => tier === 'interpreter'));
}

const OWNED_LOCKS = ['LockKinds$Gate', 'LockKinds$Mutex', 'java.util.concurrent.locks.ReentrantLock$NonfairSync',
  'java.util.concurrent.locks.ReentrantReadWriteLock$NonfairSync'];
const OTHER_LOCKS = ['LockKinds$LongMutex', 'java.util.concurrent.locks.StampedLock', 'java.util.concurrent.Semaphore$NonfairSync'];

for (const jdk of allJdks) {
  for (const kind of jdk.version >= 21 ? ['platform', 'virtual'] : ['platform']) {
    test(`each kind of lock has its waiter and its holder, and idling is none [${jdk.name}] [${kind}]`, () => {
      // The launcher of JDK 8 itself fails that check.
      const flags = [...(jdk.version > 8 ? ['-Xcheck:jni'] : []), '-Djdk.virtualThreadScheduler.parallelism=8'];
      // On a busy machine, the time may be over before the threads have done much.
      let profile, isComplete = false;
      for (let ms = 300; !isComplete; ms *= 2) {
        if (ms > 10_000) assert.fail(profile.read('report'));
        profile = record({ event: 'lock', interval: '100us' }, java(jdk, ...flags, 'LockKinds', kind, `${ms}`));
        const [waited, held] = ['lock', 'holders'].map((event) => totalsOf(profile, event, 'ns'));
        isComplete = [...OWNED_LOCKS, ...OTHER_LOCKS].every((lock) => waited(lock, 'LockKinds.queueUp') >= 0.9e6 * ms) &&
          OWNED_LOCKS.every((lock) => held(lock, 'LockKinds.hold') > 0) && (kind === 'virtual' || hasUnwoundHolder(profile));
      }
      assert.equal(profile.stdout, '');
      // Threads that wake together may meet at the JDK's own monitors, and at a queue's lock.
      assert.doesNotMatch(profile.read('export', '-f', 'collapsed', '-e', 'lock'),
        /(CountDownLatch\$Sync|LockKinds\$Signal|\$ConditionObject|\$Signaller) \d+$/m);

      const lambdasIn = (event) => profile.read('export', '-f', 'collapsed', '-e', event).match(/LockKinds\$\$Lambda[^;]*\.around/g);
      assert.ok(lambdasIn('holders').every((name) => lambdasIn('lock').includes(name)));
    });
  }
}

for (const jdk of allJdks.filter(({ version }) => version >= 11)) {
  test(`live has large objects, and G1 frees the dead ones as early as ever [${jdk.name}]`, () => {
    const profile = record({ event: 'alloc', interval: 65536 },
      java(jdk, '-XX:+UseG1GC', '-Xms512m', '-Xmx512m', '-Xmn8m', 'LargeObjects'));
    const live = totalsOf(profile, 'live', 'bytes');
    assertNear(live('LargeObjects.keep', 'byte[]'), 3 << 22, 3 * 65536, 'bytes kept');
    assert.equal(live('LargeObjects.drop', 'byte[]'), 0);
    assert.ok(Number(profile.stdout) < 40, `${profile.stdout} MB are in use`);
  });
}

test('record and JProf sample allocations in one JVM, each at its own interval', () => {
  const cwd = newFolder();
  const profile = record({ event: 'alloc', interval: 65536 },
    java(jdks.at(-1), agent('nopidx,start,scs=allocated_bytes=16384'), 'AllocSites', '0.2'), { cwd, env });
  const frame = 'AllocSites.smallObjects';
  const bytes = new Map(truths(profile.stdout, 'bytes')).get(frame);
  const nodes = parseTrees(readFileSync(join(cwd, 'log-rt.1'), 'utf8')).filter(({ name }) => name === frame);
  const margin = (interval) => 4.5 * Math.sqrt(bytes * interval) + 0.15 * bytes;
  assertNear(totalsOf(profile, 'alloc', 'bytes')(frame), bytes, margin(65536), 'record');
  assertNear(sum(nodes.map((node) => node.EVENT)), bytes, margin(16384), 'SCS');
});

test('collections need no agent in the JVM', () => {
  const profile = record({}, java(jdks[0], '-XX:+UseSerialGC', 'KnownEvents'));
  assert.doesNotMatch(profile.stderr, /Picked up/);
  assert.equal(sum(profile.records('collections').map(({ count }) => count)), 3);
});

test('collections need no sample, and the JVM may be a child of the command', () => {
  for (const event of ['calls', 'lock', 'itt', 'sched', 'hooks']) {
    const cwd = newFolder();
    succeed([pinspect, 'record', '-e', event, '--', 'sh', '-c', '"$@"; true', 'sh',
      ...java(jdks[0], '-XX:+UseSerialGC', 'KnownEvents')], { cwd, env });
    assert.match(run([pinspect, 'report'], { cwd }).stdout, /^GC +3 pauses took/m, event);
  }
});

test('alloc is refused where it cannot work', () => {
  for (const [args, status, message] of [
    [['-e', 'alloc', '-a'], 2, /alloc needs a command or -p/],
    [['-e', 'alloc', '--engine', 'outside', '--', 'true'], 2, /outside engine cannot sample alloc/],
    [['-e', 'alloc', '-i', '1ms', '--', 'true'], 2, /is a count, not a time/],
    [['-e', 'alloc', '-i', '10', '--', 'true'], 2, /between 1k and 1G/],
    [['-e', 'alloc', '-p', `${process.pid}`], 1, /alloc is an event of a JVM/],
  ]) {
    const result = run([pinspect, 'record', ...args]);
    assert.equal(result.status, status, result.stderr);
    assert.match(result.stderr, message);
  }
});
