// record -e calls and live when a run ends badly, rotates, or goes very deep.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { allJdks, java, jdks, needs, newFolder, pinspect, run, succeed } from '../support/harness.js';
import { assertNear, sum } from '../support/profile.js';
import { needsRoot } from '../support/running.js';

const jdk = jdks.at(-1);
const KEPT = 16e6;

/** The own calls of each method, by name. Empty while the file cannot be read. */
function callsIn(...files) {
  const rows = run([pinspect, 'report', '-e', 'calls', ...files]).stdout.matchAll(/^ *\S+% +([\d,]+) +\S+% +[\d,]+ +(.*)$/gm);
  return Object.fromEntries([...rows].map(([, calls, name]) => [name, Number(calls.replaceAll(',', ''))]));
}

const liveIn = (...files) => sum([...run([pinspect, 'export', '-f', 'collapsed', '-e', 'live', '--metric', 'bytes', ...files])
  .stdout.matchAll(/Abrupt\.keep;byte\[\] (\d+)$/gm)].map(([, bytes]) => Number(bytes)));

/** 16 MB are a thousand samples, so a fifth is over six standard errors. */
const isAboutKept = (bytes) => Math.abs(bytes - KEPT) < KEPT / 5;

async function eventually(condition, what) {
  for (let tries = 0; !condition(); tries++) {
    assert.ok(tries < 300, `gave up waiting until ${what}`);
    await sleep(200);
  }
}

async function recordAbrupt(t, options, output = 'calls.data') {
  const cwd = newFolder();
  const env = { ...process.env, PINSPECT_DIR: join(cwd, 'runtime') };
  const flags = ['-Xmx128m', '-XX:+UseSerialGC', '-XX:+ExitOnOutOfMemoryError', '-XX:-UsePerfData'];
  const recorder = spawn(pinspect, ['record', '-o', output, ...options, '--', ...java(jdk, ...flags, 'Abrupt')], { cwd, env });
  // Node would close the JVM's input when the recorder is killed.
  const input = recorder.stdin;
  recorder.stdin = null;
  t.after(() => input.destroy());
  const exited = once(recorder, 'exit');
  const [ready] = await once(recorder.stdout, 'data');
  return {
    recorder, exited, input, file: join(cwd, output), pid: Number(/\d+/.exec(ready)[0]),
    leftovers: () => (existsSync(env.PINSPECT_DIR) ? readdirSync(env.PINSPECT_DIR).filter((name) => name !== 'marks') : []),
  };
}

const both = ['-e', 'calls,alloc', '-i', 'alloc=16k'];

for (const [how, end] of Object.entries({
  'the JVM is killed': ({ pid }) => process.kill(pid, 'SIGKILL'),
  'the JVM exits for lack of memory': ({ input }) => input.write('fill\n'),
  'the recorder is killed': ({ recorder }) => recorder.kill('SIGKILL'),
})) {
  test(`calls and live objects are in the file when ${how}`, async (t) => {
    const running = await recordAbrupt(t, both);
    const { file, input } = running;
    input.write('keep\nfree\nkeep\n1000\n');
    await eventually(() => callsIn(file)['Abrupt.step'] === 1000, 'the first calls are there');
    input.write('234\n');
    await eventually(() => callsIn(file)['Abrupt.step'] === 1234 && isAboutKept(liveIn(file)), 'all is there');
    end(running);
    await running.exited;
    assert.equal(callsIn(file)['Abrupt.step'], 1234);
    assertNear(liveIn(file), KEPT, KEPT / 5, 'live bytes');
    assert.deepEqual(running.leftovers(), []);
    const { stdout, stderr } = run([pinspect, 'report', '-e', 'calls', file]);
    assert.match(stdout + stderr, how.includes('JVM') ? /last calls of process \d+ are missing/ : /has no end/);
  });
}

test('the thread that sends the calls is part of our cost', async (t) => {
  const { file, input, exited } = await recordAbrupt(t, ['-e', 'calls']);
  await eventually(() => /^Our cost +[1-9].* in the program/m.test(run([pinspect, 'report', file]).stdout), 'it is counted');
  input.end();
  await exited;
});

test('after a kill, a method that ADAPTIVE has stopped counting is marked as a whole', async (t) => {
  const { file, input, pid, exited } = await recordAbrupt(t, ['-e', 'calls', '--adaptive']);
  input.write('1000\n');
  await eventually(() => callsIn(file)['Abrupt.step'] === 1000, 'the first calls are there');
  const steps = () => Object.keys(callsIn(file)).filter((name) => name.startsWith('Abrupt.step'));
  await eventually(() => input.write('5000000\n') && steps().join().includes('['), 'the method is moved');
  process.kill(pid, 'SIGKILL');
  await exited;
  assert.match(steps().join(), /^Abrupt\.step \[[^,]*\]$/);
});

test('each rotated file has what is live, and together they count everything once', async (t) => {
  const { file: folder, input, exited } = await recordAbrupt(t, [...both, '--rotate', '1s'], 'folder');
  const files = () => readdirSync(folder).filter((name) => name.endsWith('.data')).sort().map((name) => join(folder, name));
  const nextFile = (count = files().length) => eventually(() => files().length > count, 'the next file');
  input.write('keep\n100\n');
  await eventually(() => files().length > 0 && isAboutKept(liveIn(files().at(-1))), 'a file has the objects');
  input.write('20\n');
  await nextFile();
  const early = files();
  assertNear(liveIn(early.at(-1)), KEPT, KEPT / 5, 'a later file');
  assert.equal(liveIn(...early), liveIn(early.at(-1)));
  // A later recording has other events under the same numbers.
  const other = join(newFolder(), 'other.data');
  succeed([pinspect, 'record', '-o', other, '-e', 'lock,alloc', '-i', 'alloc=32k', '--', 'true']);
  assert.equal(liveIn(...early, other), liveIn(...early));
  input.end('keep\n3\n');
  await exited;
  assertNear(liveIn(folder), 2 * KEPT, KEPT / 3, 'all files');
  assert.equal(callsIn(folder)['Abrupt.step'], 123);
  assert.equal(sum(files().map((file) => callsIn(file)['Abrupt.step'] ?? 0)), 123);
});

const UNITS = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9 };

test('all rotated files have one calibration, and the probes in our cost, even after a kill', async (t) => {
  const { file: folder, input, exited, pid } = await recordAbrupt(t, ['-e', 'calls', '--rotate', '1s'], 'folder');
  const files = () => readdirSync(folder).filter((name) => name.endsWith('.data')).sort().map((name) => join(folder, name));
  const steps = 3e6;
  input.write(`${steps}\n`);
  await eventually(() => callsIn(folder)['Abrupt.step'] === steps, 'the calls are there');
  const count = files().length;
  await eventually(() => files().length > count + 1, 'two more files');
  process.kill(pid, 'SIGKILL');
  await exited;
  const reports = files().map((file) => run([pinspect, 'info', file]).stdout).join('');
  const costs = [...reports.matchAll(/subtracted (\d+) ns of probes for each/g)].map(([, ns]) => Number(ns));
  assert.ok(costs.length >= 3 && costs[0] > 0, reports);
  assert.equal(new Set(costs).size, 1);
  const [, figure, unit] = /^Our cost +([\d.]+) (\S+) in the program/m.exec(succeed([pinspect, 'report', folder]).stdout);
  assert.ok(figure * UNITS[unit] >= 0.95 * steps * costs[0], `${figure} ${unit} for ${costs[0]} ns a call`);
});

test('rotated files have no time of calls that ended before them', async (t) => {
  const { file: folder, input, exited } = await recordAbrupt(t, ['-e', 'calls', '--rotate', '1s'], 'folder');
  const files = () => readdirSync(folder).filter((name) => name.endsWith('.data')).sort().map((name) => join(folder, name));
  input.write('3000000\n');
  await eventually(() => callsIn(folder)['Abrupt.step'] === 3e6, 'the calls are there');
  const count = files().length;
  await eventually(() => files().length > count + 1, 'two more files');
  // The time of obey() itself may vanish in what is subtracted for its calls of step().
  input.end('keep\n');
  await exited;
  // The very last file may have begun after the JVM's last pass.
  const times = succeed([pinspect, 'export', '-f', 'collapsed', '--metric', 'ns', ...files().slice(count + 1)]).stdout;
  assert.match(times, /Abrupt\.obey;Abrupt\.keep /);
  assert.doesNotMatch(times, /Abrupt\.step/);
});

test('after the recording, running methods keep their place in stack traces', async (t) => {
  const { recorder, input, pid } = await recordAbrupt(t, ['-e', 'calls']);
  const isSending = () => /^pinspect$/m.test(run(['sh', '-c', `cat /proc/${pid}/task/*/comm`]).stdout);
  let errors = '';
  recorder.stderr.on('data', (text) => { errors += text; });
  await eventually(isSending, 'the calls are sent');
  recorder.kill('SIGKILL');
  await eventually(() => !isSending(), 'the recording has ended');
  input.end('5\nno number\n');
  await eventually(() => errors.includes('Abrupt.main('), 'the exception is printed');
  assert.match(errors, /Abrupt\.obey\(Abrupt\.java:\d+\)\s+at Abrupt\.main\(Abrupt\.java:\d+\)/);
});

test('alloc says which JDK it needs', needs(allJdks[0].version < 11, 'there is no JDK before 11'), () => {
  const file = join(newFolder(), 'alloc.data');
  assert.match(succeed([pinspect, 'record', '-o', file, '-e', 'alloc', '--', allJdks[0].java, '-version']).stderr, /needs JDK 11/);
  assert.match(run([pinspect, 'report', file]).stdout, /needs JDK 11[^\n]*\n$/);
});

test('calls reach the recorder from another network namespace', needsRoot, () => {
  const file = join(newFolder(), 'calls.data');
  succeed([pinspect, 'record', '-o', file, '-e', 'calls', '--', 'unshare', '--net', ...java(jdk, 'Abrupt')], { input: '7\n' });
  assert.equal(callsIn(file)['Abrupt.step'], 7);
});

for (const [each, ...options] of [[allJdks[0], '--counts-only'], [jdk]]) {
  test(`a recursion that works alone works with probes, and an endless one overflows [${each.name}]`, () => {
    const command = java(each, '-Xss512k', 'Recursions');
    const depths = succeed([...command, 'measure']).stdout.trim().split('\n');
    const file = join(newFolder(), 'calls.data');
    const printed = succeed([pinspect, 'record', '-o', file, '-e', 'calls', ...options, '--', ...command, ...depths])
      .stdout.trim().split('\n');
    const endless = Number(printed.pop());
    assert.deepEqual(printed, depths);

    // Alone, 512 KB hold up to 32,768 frames.
    assert.ok(endless > 32768 && endless < 2 * 32768, `${endless} frames`);

    const calls = callsIn(file);
    assert.equal(calls['Recursions.across'], sum(depths.map(Number)));
    // The last call may overflow between its probe and its first statement.
    assertNear(calls['Recursions.endless'], endless, 1, 'calls of the endless one');
    assert.ok(statSync(file).size < 24 * sum(Object.values(calls)), 'bytes a node');
  });
}
