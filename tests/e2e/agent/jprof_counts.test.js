// JProf's counts and times, against programs that know theirs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { workloadArguments } from '../../workloads/real.js';
import { agentJar, java, jdks, newFolder, otherJdks, program, succeed } from '../support/harness.js';
import {
  assertExactCounts, callersOf, pathOf, profile, testInstrumented, total, truths,
} from '../support/jprof.js';

const newest = jdks.at(-1);
const shapes = ['CallShapes', program('libjni_calls.so')];

for (const jdk of jdks) {
  test(`ExactCalls has its counts and callers, with all classes [${jdk.name}]`, () => {
    const result = profile(jdk, 'calltree,start,nopidx', ['-Xcheck:jni', 'ExactCalls', '1000']);
    const nodes = result.trees();
    assertExactCounts(result, nodes);
    assert.doesNotMatch(result.stdout + result.stderr, /warning/i);
    assert.deepEqual(callersOf(nodes, 'ExactCalls.afterCatch'), ['ExactCalls.catcher']);
    assert.deepEqual(callersOf(nodes, 'ExactCalls$Base.<init>'),
      ['ExactCalls$Derived.<init>', 'ExactCalls.run']);
    assert.equal(total(nodes, 'ExactCalls.inner', 'CEE'), 4000);
    assert.ok(total(nodes, 'java.lang.Thread.start0') >= 4);
  });

  test(`copies of a class are merged, and can be unloaded [${jdk.name}]`, () => {
    const result = profile(jdk, 'calltree,appclasses,start,nopidx', ['ClassChurn', '300']);
    assertExactCounts(result, result.trees());
  });
}

for (const jdk of [...jdks, ...otherJdks].filter(({ version }) => version >= 21)) {
  test(`trees and CPU time follow virtual threads [${jdk.name}]`, () => {
    const result = profile(jdk, 'metrics=ptt_cycles:usec,start,nopidx', ['VirtualThreads', '60']);
    const nodes = result.trees();
    assertExactCounts(result, nodes);
    const paths = nodes.filter(({ name }) => name === 'VirtualThreads.heavy').map(pathOf);
    assert.equal(paths.length, 60);
    for (const path of paths) {
      assert.match(path.replace(/ java\.\S+/g, ''),
        /^request-\d+ VirtualThreads.request VirtualThreads.handle VirtualThreads.heavy$/);
    }
    const heavyMs = new Map(truths(result.stdout, 'cpu_ms')).get('VirtualThreads.heavy');
    const ratio = total(nodes, 'VirtualThreads.heavy', 'PTT_CYCLES:USEC') / 1000 / heavyMs;
    assert.ok(ratio > 0.7 && ratio < 1.1, `${ratio}`);
  });

  test(`many threads take turns at a bounded number of trees [${jdk.name}]`, () => {
    const nodes = profile(jdk, 'calltree,start,nopidx,classmethods=ManyThreads+java.lang.VirtualThread.run*',
      ['ManyThreads']).trees();
    assert.equal(total(nodes, 'ManyThreads.leaf'), 200_000);
    assert.equal(callersOf(nodes, 'ManyThreads.task').length, 1);
    assert.ok(nodes.filter(({ LV }) => LV === 0).length < 11_000);
  });
}

const modes = ['calltree', 'metrics=raw_cycles', 'record,trees,nometrics'];
for (const [i, jdk] of [...jdks, ...otherJdks].entries()) {
  const mode = modes[i % modes.length];
  test(`constructors that throw, overflows, natives and old classes [${jdk.name}] [${mode}]`, () => {
    const list = 'CallShapes*+Ancient+Cut+java.lang.Integer.bitCount';
    const result = profile(jdk, `${mode},start,nopidx,classmethods=${list}`, ['-Xss400k', ...shapes]);
    const nodes = result.trees();
    assert.equal(result.stdout, succeed(java(jdk, ...shapes)).stdout);
    assert.deepEqual(callersOf(nodes, 'CallShapes.after'), ['CallShapes.constructors', 'CallShapes.overflow']);
    assert.deepEqual(callersOf(nodes, 'CallShapes$Natives.back'), ['CallShapes$Natives.weigh']);
    const counts = {
      'CallShapes$Derived.<init>': 1000, 'CallShapes$Base.<init>': 1000, 'CallShapes.check': 750,
      'CallShapes.choose': 1000, 'CallShapes$Natives.weigh': 1000, 'Ancient.small': 1, 'Ancient.huge': 0,
    };
    for (const [name, calls] of Object.entries(counts)) assert.equal(total(nodes, name), calls, name);
    const log = result.log('log-rt.1');
    assert.match(log, /:: Ancient.huge\(\)V: its code would be larger than 64 KB/);
    assert.deepEqual(log.match(/\S+(?=: its probes make it too large for the JIT)/g), ['Ancient.large()V']);
    assert.match(log, /:: Cut\.\*: it ends inside its constants/);
    assert.match(log, / N:CallShapes\$Natives.weigh/);
    assert.match(log, / B:java\/lang\/Integer.bitCount/);
  });
}

for (const [i, jdk] of jdks.entries()) {
  test(`handlers at the stack's end, a second agent and a strict loader [${jdk.name}]`, () => {
    const cwd = newFolder();
    const second = `-javaagent:${agentJar(jdk, 'CallHazards')}`;
    const result = profile(jdk, `${modes[i % modes.length]},start,nopidx,appclasses`,
      ['-Xss256k', '-Xcheck:jni', second, 'CallHazards'], cwd);
    assert.equal(result.stdout, 'skipped 0 handlers\n');
    assert.equal(total(result.trees(), 'CallHazards$Redefined.run'), 1);
    assert.match(result.log('log-rt.1'), /:: CallHazards\$Confined\.\*: its loader does not give it/);
    assert.equal(profile(jdk, 'jlm', ['-Xss256k', second, 'CallHazards'], cwd).stdout, result.stdout);
  });
}

test('calibrated shares are within 5 points, and a sleep is latency', () => {
  const result = profile(newest,
    'metrics=ptt_cycles+ptt_cycles:msec+lat_cycles:msec+raw_cycles:3,deltas,hr,start,nopidx,' +
    'classmethods=CallTimes-CallTimes.spin', ['CallTimes']);
  const nodes = result.trees();
  const shares = truths(result.stdout, 'share');
  const all = [...shares.map(([name]) => name), 'CallTimes.round']
    .reduce((sum, name) => sum + total(nodes, name, 'PTT_CYCLES'), 0);
  for (const [name, share] of shares) {
    const measured = total(nodes, name, 'PTT_CYCLES') / all;
    assert.ok(Math.abs(measured - share) <= 0.05, `${name}: ${measured}, not ${share}`);
  }
  assert.ok(total(nodes, 'CallTimes.brief', 'DELTA_PTT_CYCLES') > 150_000);
  assert.ok(total(nodes, 'CallTimes.nap', 'LAT_CYCLES:MSEC') >= 295);
  assert.ok(total(nodes, 'CallTimes.nap', 'PTT_CYCLES:MSEC') <= 30);
  assert.match(result.log('log-rt.1'), /:: PTT_CYCLES: subtracted [1-9]/);
});

test('past the cap, calls are still counted, by method', () => {
  const result = profile(newest, 'calltree,start,nopidx,appclasses,treesize=1', ['ManyPaths']);
  const nodes = result.trees();
  assertExactCounts(result, nodes);
  assert.ok(nodes.length < 2 ** 20 / 24);
  assert.ok(callersOf(nodes, 'ManyPaths.left').includes('[folded]'));
});

const jars = ['h2', 'rhino', 'xalan', 'lucene'].flatMap((name) => {
  const words = workloadArguments(name);
  return words[words.indexOf('-cp') + 1].split(':');
});

for (const jdk of jdks) {
  test(`java.base and the workloads' jars pass the verifier [${jdk.name}]`, () => {
    const result = profile(jdk, 'calltree,start,nopidx,threads=-*', [
      '-XX:+UnlockDiagnosticVMOptions', '-XX:+BytecodeVerificationLocal', '-XX:TieredStopAtLevel=1',
      'VerifyClasses', ...jars]);
    assert.match(result.stdout, /^passed \d{5}\n$/);
    assert.doesNotMatch(result.stderr, /passed over (java|jdk|sun)\./);
    assert.doesNotMatch(result.log('log-rt.1'), /malformed|unusual|unknown|did not retransform|\.\*:/);
  });
}

// The soak has all five, which take minutes.
testInstrumented(['h2'], [newest]);
