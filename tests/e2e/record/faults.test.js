// What is left when the program, the recorder or the disk fails.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import {
  messages, newFolder, pinspect, program, run, startUntilReady, succeed, testEngines,
} from '../support/harness.js';
import { assertNear, Profile, record, truthOf } from '../support/profile.js';

/** Starts recording `phases`, and waits until its first phase is over a second old. */
async function startPhases(engine) {
  const profile = new Profile({ engine });
  return { profile, ...(await startUntilReady(profile.recording([program('phases')]))) };
}

function assertFirstPhaseKept(profile, stdout) {
  profile.assertTimes(truthOf(stdout).slice(0, 1));
  profile.assertCalledThrough('_start', 'main', 'early');
}

const count = (stderr, pattern) => messages(stderr).filter((line) => pattern.test(line)).length;

testEngines('kill -9 of the program loses at most the last second', async (engine) => {
  const { profile, programPid, finish } = await startPhases(engine);
  process.kill(programPid, 'SIGKILL');
  const { status, stdout } = await finish();
  assert.equal(status, 128 + 9);
  assertFirstPhaseKept(profile, stdout);
  assert.equal(profile.info().complete, true);
});

testEngines('kill -9 of the recorder loses at most the last second, and the program runs on', async (engine) => {
  const { profile, child, finish } = await startPhases(engine);
  child.kill('SIGKILL');
  await once(child, 'exit');
  const { stdout, stderr } = await finish();
  assert.match(stdout, /^done$/m);
  assert.equal(messages(stderr).length, 1, stderr);
  assertFirstPhaseKept(profile, stdout);
  assert.equal(profile.info().complete, false);
});

testEngines('a disk that fills up stops the recording with one message, and the program runs on', async (engine) => {
  const { profile, child, finish } = await startPhases(engine);
  succeed(['prlimit', `--pid=${child.pid}`, `--fsize=${statSync(profile.file).size + 10}`]);
  const { stdout, stderr } = await finish();
  assert.match(stdout, /^done$/m);
  assert.equal(count(stderr, /File too large/), 1, stderr);
  assertFirstPhaseKept(profile, stdout);
  assert.equal(profile.info().complete, false);
});

test('a disk that is full from the start gives one message, and the program runs', () => {
  const profile = new Profile();
  symlinkSync('/dev/full', profile.file);
  const { stdout, stderr } = run(profile.recording([program('spin'), '300']));
  assert.match(stdout, /^truth/);
  assert.equal(count(stderr, /No space left/), 1, stderr);
});

test('a small ulimit -f gives one message, and the program runs', () => {
  const command = new Profile().recording([program('spin'), '1000']);
  const { stdout, stderr } = run(['sh', '-c', 'ulimit -f 1; exec "$@"', 'sh', ...command]);
  assert.match(stdout, /^truth/, stderr);
  assert.equal(count(stderr, /File too large|ulimit -f/), 1, stderr);
});

test('an existing recording is kept when the command cannot start', () => {
  const profile = record({}, [program('spin'), '20']);
  const before = readFileSync(profile.file);
  const notExecutable = join(newFolder(), 'text');
  writeFileSync(notExecutable, 'text');

  for (const [command, expected] of [['no-such-program', 127], [notExecutable, 126]]) {
    const { status, stderr } = run(profile.recording([command]));
    assert.equal(status, expected);
    assert.ok(stderr.includes(command), stderr);
    assert.deepEqual(readFileSync(profile.file), before);
    assert.deepEqual(readdirSync(dirname(profile.file)), ['pinspect.data']);
  }
});

test('an existing recording is kept when a wrapper cannot start the program', () => {
  const profile = record({}, [program('spin'), '20']);
  const before = readFileSync(profile.file);
  for (const command of [['sh', '-c', 'no-such-program'], ['env', 'no-such-program']]) {
    const { status, stderr } = run(profile.recording(command));
    assert.equal(status, 127);
    assert.equal(count(stderr, /did not start/), 1, stderr);
    assert.deepEqual(readFileSync(profile.file), before);
  }
});

test('an existing recording is replaced whole by a short run and by a long one', () => {
  const profile = record({}, [program('spin'), '20']);
  for (const ms of [900, 50]) {
    succeed(profile.recording([program('spin'), `${ms}`]));
    const { complete, samples } = profile.info();
    assert.equal(complete, true);
    assertNear(samples, ms, ms / 2, 'samples');
  }
});

test('a script whose interpreter is missing is not called missing itself', () => {
  const script = join(newFolder(), 'script');
  writeFileSync(script, '#!/bin/sh\r\n', { mode: 0o755 });
  assert.match(run(new Profile().recording([script])).stderr, /interpreter.*CRLF/);
});

test('-o without a name is refused', () => {
  const cwd = newFolder();
  for (const args of [['-', '--'], ['--']])
    assert.equal(run([pinspect, 'record', '-o', ...args, 'true'], { cwd }).status, 2);
  assert.deepEqual(readdirSync(cwd), []);
});

test('a command that cannot start leaves no recording', () => {
  const profile = new Profile();
  assert.equal(run(profile.recording(['no-such-program'])).status, 127);
  assert.equal(existsSync(profile.file), false);
});

test('a static program that no engine can sample gets a message that says why', () => {
  const command = new Profile().recording([program('spin_static'), '50']);
  const { status, stdout, stderr } = run([program('without_perf'), ...command]);
  assert.deepEqual({ status, stdout }, { status: 1, stdout: '' });
  assert.match(stderr, /cannot be preloaded, because it is statically linked/);
});
