// JProf's objects, sampled events, collections and lock monitor.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { allJdks, inProject, java, jdks, newFolder, pinspect, program, run, succeed } from '../support/harness.js';
import { agent, env, pathOf, profile, startOnDemand, truths } from '../support/jprof.js';
import { assertNear, sum } from '../support/profile.js';
import { until } from '../support/running.js';

const newest = jdks.at(-1);
const known = (jdk, options, ...args) => profile(jdk, `nopidx,${options}`, [...args, 'KnownEvents']);
// The launcher of JDK 8 itself fails that check.
const checked = (jdk) => (jdk.version > 8 ? ['-Xcheck:jni'] : []);
const under = (nodes, method) => nodes.filter((node) => pathOf(node).split(' ').includes(method));
const sumOf = (nodes, column) => sum(nodes.map((node) => node[column]));

/** The classes directly below a method, with these columns. */
const classesOf = (nodes, method, ...columns) => Object.fromEntries(nodes
  .filter((node) => node.parent?.name === method && /^\((KnownEvents|CHAR)/.test(node.NAME))
  .map((node) => [node.NAME, columns.map((column) => node[column])]));

function monitorsOf(log) {
  const columns = ['MISS', 'GETS', 'NONREC', 'SLOW', 'REC', 'TIER2', 'TIER3', 'UTIL', 'HTM'];
  return Object.fromEntries([...log.matchAll(/^ *((?:[-\d]+ +){9})(\S+)@\w+$/gm)].map(([, cells, name]) => [name,
    Object.fromEntries(cells.trim().split(/ +/).map((cell, i) => [columns[i], cell === '-' ? cell : Number(cell)]))]));
}

for (const jdk of allJdks.filter(({ version }) => version >= 11)) {
  test(`OBJECTINFO counts what is allocated and what is live [${jdk.name}]`, () => {
    const nodes = known(jdk, 'calltree,appclasses,objectinfo,start', '-Xcheck:jni').trees();
    assert.deepEqual(classesOf(nodes, 'KnownEvents.keep', 'AO', 'AB', 'LO', 'LB'),
      { '(KnownEvents$Kept)': [300, 4800, 300, 4800] });
    assert.deepEqual(classesOf(nodes, 'KnownEvents.drop', 'AO', 'AB', 'LO'),
      { '(KnownEvents$Dropped)': [700, 11200, 0], '(CHAR[])': [30, 10 * 2016 + 20 * 32, 0] });
  });
}

for (const jdk of allJdks) {
  test(`JLM counts each acquisition, also in compiled code and by exceptions [${jdk.name}]`, () => {
    const result = profile(jdk, 'nopidx,jlm', ['-Xverify:all', ...checked(jdk), 'KnownEvents', '20000']);
    const monitors = monitorsOf(result.log('log-jlm.1'));
    const counts = (name) => ['GETS', 'NONREC', 'REC', 'SLOW', 'TIER2'].map((column) => monitors[name][column]);
    assert.equal(result.stdout, '');
    assert.deepEqual(counts('KnownEvents$Nested'), [60000, 40000, 20000, 0, '-']);
    assert.deepEqual(counts('KnownEvents'), [40000, 20000, 20000, 0, '-']);
    assert.deepEqual(counts('KnownEvents.class'), [20000, 20000, 0, 0, '-']);
    assert.deepEqual(counts('KnownEvents$Bell'), [12, 12, 0, 0, '-']);
  });

  test(`JLM counts a hold up to wait(), and again once the monitor is back [${jdk.name}]`, () => {
    // A busy machine delays the probe of a release, which matters less as the holds get longer.
    for (let ms = 50, isNear = false; !isNear; ms *= 2) {
      const log = profile(jdk, 'nopidx,jlm', [...checked(jdk), 'Barging', `${ms}`]).log('log-jlm.1');
      const [bell, inBell, desk, inDesk] = ['Bell', 'InBell', 'Desk', 'InDesk']
        .map((name) => monitorsOf(log)[`Barging$${name}`]).map(({ HTM, NONREC }) => HTM * NONREC);
      assert.ok(inDesk > 0 && desk >= 0.99 * inDesk && bell >= 0.99 * inBell, log);
      isNear = bell < 1.5 * inBell;
      assert.ok(isNear || ms < 1600, log);
    }
  });

  test(`JLM stays exact when stacks overflow [${jdk.name}]`, () => {
    const result = profile(jdk, 'nopidx,jlmstart', ['-Xss300k', ...checked(jdk), 'DeepStacks', 'overflow']);
    const { DeepStacks$Nested: nested, DeepStacks$Leaf: leaf } = monitorsOf(result.log('log-jlm.1'));
    assert.equal(result.stdout, '');
    assert.deepEqual([nested.NONREC, leaf.REC], [20, 0]);
    assert.ok(nested.HTM > 0 && leaf.HTM > 0);
    assert.doesNotMatch(result.log('log-jlm.1'), /was missed/);
  });

  test(`SCS takes a stack at its very end, with the least room for native code [${jdk.name}]`, () => {
    const nodes = profile(jdk, 'nopidx,start,scs=monitor_wait,threads=main',
      ['-Xss300k', '-XX:StackShadowPages=10', 'DeepStacks', 'end']).trees();
    assert.deepEqual([sumOf(nodes, 'EVENT'), nodes[1].name], [1, 'DeepStacks.main']);
  });

  test(`the unwinder gives SCS its stacks, of a thread itself and of a deep one that rests [${jdk.name}]`, () => {
    const sources = ({ stderr }) => /(\d+) stacks came from the unwinder, and (\d+) from JVMTI/.exec(stderr).slice(1).map(Number);
    const loads = profile(jdk, 'nopidx,start,verbose,scs=class_load', ['LockKinds', 'platform', '0']);
    const [unwound, asked] = sources(loads);
    assert.ok(asked <= unwound / 20, loads.stderr);
    assert.ok(loads.trees().some((node) => node.NAME === 'N:java/lang/ClassLoader.defineClass1' +
      `(${jdk.version > 8 ? 'Ljava/lang/ClassLoader;' : ''}Ljava/lang/String;[BIILjava/security/ProtectionDomain;Ljava/lang/String;)Ljava/lang/Class;`));

    let idle, deep = [];
    for (let ms = 100; deep.length === 0; ms *= 2) {
      idle = profile(jdk, 'nopidx,start,verbose,scs=idle,threads=deep', ['-Xss4m', 'DeepStacks', 'rest', `${ms}`]);
      deep = idle.trees().filter((node) => node.name.endsWith('Unsafe.park'));
    }
    assert.ok(sources(idle)[0] > 0);
    assert.match(pathOf(deep[0]), /^deep java.lang.Thread.run /);
    assert.equal(pathOf(deep[0]).match(/DeepStacks.rest/g).length, 3000);
  });
}

for (const jdk of allJdks.filter(({ version }) => version >= 17)) {
  test(`OBJECTINFO is within 1 % of the bytes that the JVM counted [${jdk.name}]`, () => {
    const result = profile(jdk, 'nopidx,calltree,appclasses,objectinfo,start', ['AllocSites', '0.01']);
    const nodes = result.trees();
    for (const [frame, bytes] of truths(result.stdout, 'bytes'))
      assertNear(sumOf(under(nodes, frame), 'AB'), bytes, bytes / 100, frame);
    const live = (frame) => sumOf(under(nodes, `AllocSites.${frame}`), 'LB');
    assert.ok(live('retained') >= 65536);
    assert.ok(live('smallObjects') + live('mediumArrays') + live('hugeArrays') < 1000);
  });
}

test('SCS and JLM have the frames of virtual threads', { skip: newest.version < 21 && 'there is no JDK 21' }, () => {
  const result = profile(newest, 'nopidx,start,jlm,scs=monitor_contended_enter',
    ['-Djdk.virtualThreadScheduler.parallelism=8', 'LockKinds', 'virtual', '0']);
  assert.ok(sumOf(under(result.trees(), 'LockKinds.queueUp'), 'EVENT') >= 1);
  assert.match(result.log('log-jlm.1'), /LockKinds\$Gate@\w+\n {2}Waited 1 times.*\n( {4}.*\n)* +M:LockKinds\.queueUp/);
});

test('SCS and JLM do without the unwinder under a filter that kills for its reads', () => {
  const cwd = newFolder();
  succeed([program('killed_for'), 'process_vm_readv',
    ...java(newest, agent('nopidx,start,jlm,scs=monitor_contended_enter'), 'StuckLocks')], { cwd, env });
  for (const log of ['log-jlm.1', 'log-rt.1']) assert.match(readFileSync(join(cwd, log), 'utf8'), /M:StuckLocks\.hold/);
});

test('SOBJS, MINALLOC, OBJECTCLASSES and OBJRECS each change the report', () => {
  const options = 'calltree,appclasses,objectinfo,start';
  assert.deepEqual(classesOf(known(newest, `${options},sobjs,minalloc=17`).trees(), 'KnownEvents.drop', 'AO'),
    { '(CHAR[]:32)': [20], '(CHAR[]:2016)': [10] });
  const log = known(newest, `${options},objrecs,objectclasses=KnownEvents$K*`).log('log-rt.1');
  assert.match(log, /^LV CALLS CEE NAME$[^]*KnownEvents\.keep\(\)V\n-- 300 4800 300 4800 \(KnownEvents\$Kept\)\n/m);
  assert.equal(log.match(/^-- /gm).length, 1);
});

test('SCS=ALLOCATED_BYTES is within 3 points, whatever the size of the objects', () => {
  let result, truth, all = 0;
  for (let seconds = 0.3; all < 5600 * 20_000; seconds *= 2) {
    result = profile(newest, 'nopidx,start,scs=allocated_bytes=20000+', ['AllocSites', `${seconds}`]);
    truth = truths(result.stdout, 'bytes');
    all = sum(truth.map(([, bytes]) => bytes));
  }
  const nodes = result.trees();
  for (const [frame, bytes] of truth) assertNear(sumOf(under(nodes, frame), 'EVENT') / all, bytes / all, 0.03, frame);
  assert.ok(nodes.some((node) => node.NAME === '(LONG[])' && node.parent.NAME === 'AllocSites.hugeArrays()V'));
});

test('SCS samples waits, loads and idle threads', () => {
  const events = (option, method, column = 'EVENT') => sumOf(under(known(newest, `start,${option}`).trees(), method), column);
  assert.equal(events('scs=monitor_wait', 'KnownEvents.listen'), 12);
  assert.equal(events('sampling=monitor_waited=3+,threads=main', 'KnownEvents.listen'), 12);
  assert.deepEqual(under(known(newest, 'start,scs=class_load+').trees(), 'KnownEvents.load')
    .filter((node) => node.NAME === '(KnownEvents$Loaded)').map((node) => node.EVENT), [1]);

  // On a busy machine, the time may be over before the sampler has done much.
  for (let ms = 200, isEnough = false; !isEnough; ms *= 2) {
    assert.ok(ms < 30_000, 'the parked thread has too few samples');
    const idle = profile(newest, 'nopidx,start,scs=idle=5,scs_threadstates=parked',
      ['-Xss4m', 'DeepStacks', 'rest', `${ms}`]).trees();
    isEnough = sumOf(idle.filter((node) => node.name.endsWith('Unsafe.park')), 'SAMPLES') >= ms / 5 / 2;
    assert.equal(sumOf(idle.filter((node) => node.name.includes('Thread.sleep')), 'SAMPLES'), 0);
  }
});

test('JLM and SCS agree on a fight, and JLM names who waited and who held', () => {
  for (const [event, mode] of [['enter', 'jlm'], ['entered', 'jlml']]) {
    // On a busy machine, the time may be over before the threads have started.
    let result;
    for (let seconds = 0.5; !result || truths(result.stdout, 'calls').some(([, count]) => count < 20); seconds *= 2)
      result = profile(newest, `nopidx,start,${mode},scs=monitor_contended_${event}`, ['LockFight', `${seconds}`]);
    const log = result.log('log-jlm.1');
    const { LockFight$Gate: gate, LockFight$Private: own } = monitorsOf(log);
    const calls = new Map(truths(result.stdout, 'calls'));
    assert.deepEqual([gate.GETS, own.GETS, own.SLOW], [calls.get('LockFight.viaMonitor'), calls.get('LockFight.uncontended'), 0]);
    assert.ok(gate.SLOW > 0);
    assert.equal(gate.SLOW, sumOf(under(result.trees(), 'LockFight.viaMonitor'), 'EVENT'));
    assert.ok(mode === 'jlm' ? gate.UTIL > 0 : gate.UTIL === '-');
    assert.match(log, /Contention for LockFight\$Gate@\w+\n {2}Waited .*\n +M:LockFight\.viaMonitor[^]*?Held while .*\n +M:LockFight\.viaMonitor/);
  }
});

test('JLM shows a hold and a wait that never end', () => {
  const log = profile(newest, 'nopidx,jlm', ['-Xcheck:jni', 'StuckLocks']).log('log-jlm.1');
  const { StuckLocks$Held: held, StuckLocks$Awaited: awaited } = monitorsOf(log);
  assert.equal(held.SLOW, 1);
  assert.ok(held.UTIL > awaited.UTIL && held.UTIL <= 100);
  assert.match(log, /Held@\w+\n {2}Still blocked: 1;.*\n {2}Waited 1 times.*\n +M:StuckLocks\.hold/);
});

test('SCS follows SOBJS, MINALLOC and OBJECTCLASSES; LEGEND and VERBOSE do their jobs', () => {
  const result = known(newest, 'start,scs=allocated_bytes+,sobjs,minalloc=33,objectclasses=CHAR*,methodtypes,-legend,verbose');
  const drop = result.trees().filter((node) => node.parent?.name === 'KnownEvents.drop');
  assert.deepEqual(drop.map((node) => [node.NAME, node.EVENT]), [['(CHAR[]:2016)', 20160]]);
  assert.match(result.log('log-rt.1'), / M:KnownEvents\.drop/);
  assert.doesNotMatch(result.log('log-rt.1'), /Method Types/);
  assert.match(result.stderr, /^jprof: /m);
});

test('javac gives the same output under JLM and SCS', () => {
  const cwd = newFolder();
  const compiledWith = (...flags) => {
    succeed([join(newest.home, 'bin/javac'), ...flags, '-d', '.', inProject('tests/programs/KnownEvents.java')], { cwd, env });
    return readFileSync(join(cwd, 'KnownEvents.class'));
  };
  assert.deepEqual(compiledWith('-J-Xverify:all', `-J${agent('nopidx,jlm,start,scs=class_load')}`), compiledWith());
  // The lambdas of the JDK's archive have shorter names than others.
  assert.doesNotMatch(readFileSync(join(cwd, 'log-rt.1'), 'utf8'), /\+0x/);
});

test('rtdriver starts, dumps, resets and stops JLM', async (t) => {
  const jvm = await startOnDemand(t, newest, [agent('nopidx,gcinfo')]);
  const send = (command) => run([pinspect, 'rtdriver', '--pid', `${jvm.child.pid}`, '-c', command], { env });
  const gets = (number) => sum(Object.values(monitorsOf(jvm.log(`log-jlm.${number}`))).map(({ GETS }) => GETS));
  assert.match(send('jlmdump').stderr, /`jlmstart` comes first/);
  assert.equal(send('jlmstart').status, 0);
  await jvm.call(1);
  await jvm.call(1);
  assert.equal(send('jlmstop,jdr,jd').status, 0);
  assert.ok(gets(1) > 0);
  assert.equal(gets(2), 0);
});

test('SCS and JLM leave no file open when they stop amid events', async (t) => {
  const jvm = await startOnDemand(t, newest, [agent('nopidx,scs=allocated_bytes')], 'Crowds');
  const send = (command) => succeed([pinspect, 'rtdriver', '--pid', `${jvm.child.pid}`, '-c', command], { env });
  const isUnwinding = () => run(['ls', '-l', `/proc/${jvm.child.pid}/fd`]).stdout.includes('/libjvm.so');
  for (const [start, stop] of [['start', 'end'], ['start', 'reset'], ['jlmstart,start,end', 'jlmstop']]) {
    send(start);
    await until(isUnwinding, 'a stack has been taken');
    send(stop);
    await jvm.call(0);
    assert.ok(!isUnwinding(), `after ${stop}`);
  }
});

test('SCS gives threads beyond the 10,000th one tree, and loses none of their samples', () => {
  const nodes = profile(newest, 'nopidx,start,scs=monitor_wait,threads=brief', ['Crowds', '10050']).trees();
  assert.equal(nodes.filter((node) => node.LV === 0 && node.name === 'brief').length, 10000);
  assert.deepEqual([sumOf(nodes, 'EVENT'), sumOf(under(nodes, '[others]'), 'EVENT')], [10050, 50]);
});

test('GCINFO notes each collection', () => {
  const pauses = [...known(newest, 'gcinfo', '-XX:+UseSerialGC').log('log-gc').matchAll(/^(\d+) (\d+) (\d+) \d+$/gm)];
  assert.deepEqual(pauses.map(([, number]) => number), ['1', '2', '3']);
  for (const [, , start, end] of pauses) assert.ok(Number(start) < Number(end));
});

test('JINSIGHT writes calls and objects as a recording', () => {
  const { cwd, files } = known(newest, 'jinsight,appclasses,start');
  const read = (...args) => succeed([pinspect, ...args, join(cwd, 'log-jinsight')]).stdout;
  assert.deepEqual(files(), ['log-jinsight']);
  assert.equal(JSON.parse(read('info', '--json')).complete, true);
  assert.equal(read('dump', '--json').match(/"task_begin".*"KnownEvents\.lock"/g).length, 10);
  assert.match(read('export', '-f', 'collapsed', '-e', 'live'), /^KnownEvents\.main;KnownEvents\.keep;KnownEvents\$Kept 4800$/m);
  assert.match(read('export', '-f', 'html'), /KnownEvents/);
});

test('options that would do nothing, or that conflict, are refused', () => {
  for (const [options, message] of [
    ['jinsight,edhd', /EDHD/],
    ['scs=nothing', /unknown event 'nothing'; there are ALLOCATED_BYTES/],
    ['scs=idle,scs_threadstates=', /BLOCKED_ON_MONITOR_ENTER, WAITING/],
    ['scs=idle=0', /not a number from 1/],
    ['calltree,minalloc=10', /MINALLOC needs OBJECTINFO/],
    ['scs=allocated_bytes,sobjs', /SOBJS needs/],
    ['calltrace,objectinfo', /OBJECTINFO needs CALLTREE/],
  ]) {
    const { status, stderr } = run(java(newest, agent(options), 'KnownEvents'), { env });
    assert.notEqual(status, 0);
    assert.match(stderr, message);
  }
});
