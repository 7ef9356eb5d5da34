// ADAPTIVE: a count is exact, or is marked as a lower bound.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { agentJar, allJdks, inProject, java, jdks, newFolder, pinspect, program, run, succeed } from '../support/harness.js';
import { agent, assertExactCounts, callersOf, env, profile, startOnDemand, total, truths } from '../support/jprof.js';

const jdk = jdks.at(-1);
const documented = /^```ini\n([^`]*)```/m.exec(readFileSync(inProject('docs/reference/em.md'), 'utf8'))[1];

function emconf(text) {
  const file = join(newFolder(), 'probes.emconf');
  writeFileSync(file, text);
  return file;
}

/** Runs until tiny() has moved that often. */
function adapt(onJdk, config, moves) {
  const result = profile(onJdk, `start,nopidx,verbmsg,appclasses,metrics=ptt_cycles,adaptive=${emconf(config)}`,
    ['AdaptiveTiers', 'log-msg', `${moves}`]);
  const nodes = result.trees();
  const typesOf = (name) =>
    [...new Set(nodes.filter((node) => node.name === `AdaptiveTiers.${name}`).map((node) => node.NAME[0]))];
  return { ...result, nodes, typesOf };
}

// Only tiny() may move, and at any speed of the machine.
const onlyTiny = `-Djit.timed.toleratedCalls=0\n-Djit.counted.toleratedCalls=0
fixed.jits=timer\ntimer.file=timed\nprobes.filter=+.tiny\nprobes.filter=-
${documented.replace('chains=probes', 'chains=probes,fixed')}`;

for (const each of new Set([allJdks.find(({ version }) => version === 8) ?? jdk, jdk])) {
  test(`a tiny method that is only counted has an exact count [${each.name}]`, () => {
    const result = adapt(each, onlyTiny.replace(',unprobed', '').replace(/^(unprobed|often|counted\.gen).*\n/gm, ''), 1);
    assertExactCounts(result, result.nodes);
    assert.deepEqual(['tiny', 'slow'].map(result.typesOf), [['C'], ['M']]);
    assert.deepEqual(callersOf(result.nodes, 'AdaptiveTiers.rare'), ['AdaptiveTiers.slow', 'AdaptiveTiers.tiny']);
    assert.deepEqual(callersOf(result.nodes, 'AdaptiveTiers.pinned'), ['AdaptiveTiers.slow']);
    assert.match(result.log('log-rt.1'), /C:AdaptiveTiers\.tiny\(I\)V: .*filter \+\.tiny.*; brief found it hot: .*; counted compiled it\n/);
  });
}

test('one that has lost its probe is marked as a lower bound', () => {
  const { stdout, nodes, typesOf } = adapt(jdk, onlyTiny, 2);
  const [[name, calls], ...others] = truths(stdout, 'calls');
  assert.deepEqual(typesOf('tiny'), ['U']);
  assert.ok(total(nodes, name) >= 20000 && total(nodes, name) < calls);
  assert.deepEqual(others.map(([other]) => [other, total(nodes, other)]), others);
});

test('threads\' counts stay exact while idle probes are taken out of their class', () => {
  // So many calls that it is compiled, and fast enough to be worth a rewrite.
  const config = onlyTiny.replace('.tiny', '.dropped').replace('timer.file=timed', 'timer.file=counted')
    .replace('entryThreshold=20000', 'entryThreshold=30000000');
  const result = profile(jdk, `start,nopidx,verbmsg,classmethods=AdaptiveRewrite$Leaf,adaptive=${emconf(config)}`,
    ['AdaptiveRewrite', 'log-msg']);
  assertExactCounts(result, result.trees());
  assert.match(result.log('log-rt.1'), /:: U:AdaptiveRewrite\$Leaf\.dropped/);
  assert.match(result.log('log-msg'), /probes changed[^]*probes put into 1 loaded classes/);
});

test('record --adaptive leaves a real program\'s result alone, and its report marks the tiers', () => {
  // The pauses let reviews come between, however fast the machine is.
  const script = `var sum = 0;
    for (var i = 0; i < 30000; i++) { sum += ("x" + i).length; if (i % 10000 == 9999) java.lang.Thread.sleep(200); }
    print(sum)`;
  const rhino = [jdk.java, '-jar', '/usr/share/java/js.jar', '-e', script];
  const file = join(newFolder(), 'pinspect.data');
  const eager = `--adaptive=${emconf(`-Djit.timed.toleratedCalls=0\n${documented}`)}`;
  assert.equal(succeed([pinspect, 'record', '-o', file, '-e', 'calls', eager, '--', ...rhino], { env }).stdout,
    `${30000 + 10 + 2 * 90 + 3 * 900 + 4 * 9000 + 5 * 20000}\n`);
  const { stdout } = succeed([pinspect, 'report', '--metric', 'calls', '-n', '0', file]);
  assert.match(stdout, /org\.mozilla\.\S+ \[(counted|unprobed: at least)\]$/m);
  assert.match(stdout, / org\.mozilla\.javascript\.tools\.shell\.Main\.main$/m);
});

const alwaysAs = (kind) => emconf(`chains=c\nc.jits=j\nj.file=${kind}`);

for (const kind of ['timed', 'counted']) {
  test(`${kind} probes leave handlers at the stack's end alone, and follow constructors that throw`, () => {
    const cwd = newFolder();
    const options = `start,nopidx,adaptive=${alwaysAs(kind)}`;
    const second = `-javaagent:${agentJar(jdk, 'CallHazards')}`;
    assert.equal(profile(jdk, `${options},appclasses`, ['-Xbatch', '-Xss256k', second, 'CallHazards'], cwd).stdout,
      'skipped 0 handlers\n');

    const nodes = profile(jdk, `${options},classmethods=CallShapes*`,
      ['-Xss400k', 'CallShapes', program('libjni_calls.so')]).trees();
    assert.deepEqual(['$Derived.<init>', '$Base.<init>', '.check', '.after'].map((name) => total(nodes, `CallShapes${name}`)),
      [1000, 1000, 750, 1001]);
  });
}

for (const each of allJdks) {
  test(`a method that has just lost its probe runs its handlers at the stack's end [${each.name}]`, () => {
    const config = `-Djit.timed.briefNanoseconds=999999999\n${onlyTiny.replace('.tiny', '.dive')}`
      .replace('counted,unprobed', 'unprobed').replace(/^(counted|often).*\n/gm, '');
    assert.equal(profile(each, `start,nopidx,verbmsg,appclasses,adaptive=${emconf(config)}`,
      ['-Xss256k', 'AdaptiveOverflow', 'log-msg']).stdout, 'skipped 0 handlers\n');
  });
}

test('a counted intrinsic is marked as a lower bound', () => {
  const file = join(newFolder(), 'pinspect.data');
  succeed([pinspect, 'record', '-o', file, '-e', 'calls', `--adaptive=${alwaysAs('counted')}`,
    '--methods', 'CallShapes.check+java.lang.Integer.bitCount', '--', ...java(jdk, 'CallShapes', program('libjni_calls.so'))], { env });
  const { stdout } = succeed([pinspect, 'report', '--metric', 'calls', file]);
  assert.match(stdout, / CallShapes\.check \[counted\]$/m);
  assert.match(stdout, / java\.lang\.Integer\.bitCount \[counted: at least\]$/m);
});

const onlyStep = () => emconf(onlyTiny.replace('.tiny', '.step'));

/** A JVM in which step() has lost its probes. `send` gives rtdriver's exit status. */
async function startAndMoveStep(t, config = onlyStep()) {
  const jvm = await startOnDemand(t, jdk, [agent(`start,nopidx,verbmsg,appclasses,metrics=ptt_cycles,adaptive=${config}`)]);
  while (jvm.log('log-msg').split('probes changed').length < 3) await jvm.call(100_000);
  const send = (commands) => run([pinspect, 'rtdriver', '--pid', `${jvm.child.pid}`, '-c', commands], { env }).status;
  return { jvm, send };
}

test('after end, the next start times everything again', async (t) => {
  const { jvm, send } = await startAndMoveStep(t);
  const steps = (log) => jvm.trees(log).filter(({ name }) => name === 'CallsOnDemand.step');
  // The JIT compiles the idle probes to nothing.
  for (let i = 0; i < 300; i++) await jvm.call(100_000);
  assert.equal(send('end,start'), 0);
  await jvm.call(7);
  assert.equal(send('end'), 0);
  assert.deepEqual([...new Set(steps('log-rt.1').map(({ NAME }) => NAME[0]))], ['U']);
  assert.deepEqual(steps('log-rt.2').map(({ NAME, CALLS }) => [NAME[0], CALLS]), [['M', 7]]);
});

test('a start that cannot read its .emconf still counts every call', async (t) => {
  const config = onlyStep();
  const { jvm, send } = await startAndMoveStep(t, config);
  await jvm.call(1);
  rmSync(config);
  assert.notEqual(send('end,start'), 0);
  await jvm.call(7);
  assert.equal(send('end'), 0);
  assert.equal(total(jvm.trees('log-rt.2'), 'CallsOnDemand.step'), 7);
});

test('what the probes call is not counted', () => {
  const options = `start,nopidx,classmethods=CallShapes+jdk.internal.misc.Unsafe,adaptive=${alwaysAs('counted')}`;
  const nodes = profile(jdk, options, ['CallShapes', program('libjni_calls.so')]).trees();
  assert.equal(total(nodes, 'CallShapes.check'), 750);
  assert.equal(total(nodes, 'jdk.internal.misc.Unsafe.getByte'), 0);
});

test('trees that an end could not write keep their marks', async (t) => {
  const { jvm, send } = await startAndMoveStep(t);
  mkdirSync(join(jvm.cwd, 'log-rt.1'));
  assert.notEqual(send('end'), 0);
  rmdirSync(join(jvm.cwd, 'log-rt.1'));
  assert.equal(send('start,end'), 0);
  const steps = jvm.trees('log-rt.2').filter(({ name }) => name === 'CallsOnDemand.step');
  assert.deepEqual([...new Set(steps.map(({ NAME }) => NAME[0]))], ['U']);
});

test('record -p --adaptive moves a method, and leaves no probes', async (t) => {
  const jvm = await startOnDemand(t, jdk, []);
  const plain = await jvm.call(1);
  const file = join(jvm.cwd, 'calls.data');
  const recorder = spawn(pinspect, ['record', '-e', 'calls', `--adaptive=${onlyStep()}`, '-o', file, '-p', `${jvm.child.pid}`],
    { env, stdio: 'ignore' });
  const closed = once(recorder, 'close');
  t.after(() => recorder.kill('SIGKILL'));
  while (await jvm.call(0) === plain) {
    assert.equal(recorder.exitCode, null);
    await sleep(20);
  }
  // Reviews come every 0.1 s, and the second one is enough.
  for (let i = 0; i < 30; i++) await Promise.all([jvm.call(100_000), sleep(100)]);
  recorder.kill('SIGINT');
  assert.deepEqual(await closed, [0, null]);
  assert.match(succeed([pinspect, 'report', '--metric', 'calls', file]).stdout, /CallsOnDemand\.step \[(counted|unprobed: at least)\]$/m);
  while (await jvm.call(0) !== plain) await sleep(20);
});

test('a wrong .emconf, or a mode without times, is refused', () => {
  for (const [text, message] of [
    ['chains=c\nc.jits=j\nj.file=libm.so.6', /emconf:3: j\.file: there is no compiler named libm/],
    [`-Djit.timed.briefNanoseconds=1us\n${documented}`, /emconf:1: jit\.timed\.briefNanoseconds: "1us" is not a number/],
    [`-Djit.timed.brief=1\n${documented}`, /emconf:1: jit\.timed\.brief: probes have no such property/],
    [documented.replace('counted.genProfile=often', '').replace('=brief', '=brief,often'),
      /emconf:6: timed\.genProfile: timed refuses to generate often/],
  ]) {
    const { status, stderr } = run([pinspect, 'record', '-e', 'calls', `--adaptive=${emconf(text)}`, '--', 'true']);
    assert.match(stderr, message);
    assert.equal(status, 2);
  }
  assert.match(run([pinspect, 'record', '--adaptive', '--', 'true']).stderr, /needs -e calls/);
  for (const [options, message] of [
    [`adaptive=${emconf('chains=')}`, /ADAPTIVE: .*emconf:1: chains: /],
    ['adaptive,calltree', /ADAPTIVE needs a metric of time/],
    ['adaptive,record', /ADAPTIVE is for CALLFLOW/],
  ]) assert.match(run(java(jdk, agent(options), '-version'), { cwd: newFolder(), env }).stderr, message);
});
