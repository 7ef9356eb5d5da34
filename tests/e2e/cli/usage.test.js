// The command line of `record` and `doctor`.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  messages, needsPerf, newFolder, pinspect, program, run, startUntilReady, succeed, testEngines,
} from '../support/harness.js';
import { Profile, record, truthOf } from '../support/profile.js';

test('by default, CPU time is sampled into pinspect.data', () => {
  const cwd = newFolder();
  succeed([pinspect, 'record', '--', program('spin'), '200'], { cwd });
  assert.deepEqual(readdirSync(cwd), ['pinspect.data']);
  const [event] = JSON.parse(succeed([pinspect, 'info', '--json'], { cwd }).stdout).events;
  assert.equal(event.name, 'cpu');
  const help = succeed([pinspect, 'record', '--help']).stdout;
  assert.ok(help.includes(`(default: ${event.interval / 1e6}ms)`), help);
  assert.match(succeed([pinspect, 'report'], { cwd }).stdout, /\bspin\b/);
});

test('input, output and exit status pass through, with one line added', () => {
  const profile = new Profile();
  const command = profile.recording(['sh', '-c', 'cat; echo problem >&2; exit 42']);
  const { status, stdout, stderr } = run(command, { input: 'some input' });
  assert.deepEqual({ status, stdout }, { status: 42, stdout: 'some input' });
  assert.equal(stderr, `problem\n${messages(stderr)[0]}\n`);
  assert.equal(profile.info().complete, true);
});

for (const [signal, number] of [['SIGINT', 2], ['SIGTERM', 15], ['SIGHUP', 1]]) {
  test(`${signal} reaches the command, and the recording is complete`, async () => {
    const profile = new Profile();
    const command = profile.recording(['sh', '-c', 'echo ready $$; exec cat']);
    const { child, finish } = await startUntilReady(command);
    child.kill(signal);
    await once(child, 'exit');
    assert.equal((await finish()).status, 128 + number);
    assert.equal(profile.info().complete, true);
  });
}

test('the command keeps a library that it preloads itself', () => {
  const env = { ...process.env, LD_PRELOAD: program('libplugin_a.so') };
  // A sanitised pinspect would otherwise refuse to start behind another library.
  env.ASAN_OPTIONS = `${env.ASAN_OPTIONS ?? ''}:verify_asan_link_order=0`;
  assert.match(record({}, ['cat', '/proc/self/maps'], { env }).stdout, /libplugin_a\.so/);
});

testEngines('-d ends the recording, and the program runs on to its end', (engine) => {
  const profile = new Profile({ engine, options: ['-d', '500ms'] });
  const { status, stdout } = run(profile.recording(['sh', '-c', '"$0" 1500; exit 3', program('spin')]));
  assert.equal(status, 3);
  assert.equal(truthOf(stdout).length, 1);
  assert.equal(profile.info().complete, true);
  assert.ok(profile.total('spin') > 0 && profile.total('spin') < 750, profile.describe());
});

const mistakes = [
  [[], /command/i],
  [['--no-such-option', '--', 'true'], /--no-such-option/],
  [['-o'], /-o/],
  [['-i', 'often', '--', 'true'], /often/],
  [['-i', '50us', '--', 'true'], /100 ?[uµ]s/],
  [['-d', 'long', '--', 'true'], /long/],
  [['-e', 'no-such-event', '--', 'true'], /no-such-event/],
  [['--engine', 'steam', '--', 'true'], /steam/],
  [['--engine', 'timer', '-e', 'page-faults', '--', 'true'], /timer/],
  [['--jit-code', 'some', '--', 'true'], /hot, all or none/],
  [['--signal', 'SIGKILL', '--', 'true'], /KILL/],
];

for (const [args, cause] of mistakes) {
  test(`wrong usage is refused with its cause: record ${args.join(' ')}`, () => {
    const cwd = newFolder();
    const { status, stdout, stderr } = run([pinspect, 'record', ...args], { cwd });
    assert.deepEqual({ status, stdout }, { status: 2, stdout: '' });
    assert.match(stderr, cause);
    assert.deepEqual(readdirSync(cwd), []);
  });
}

test('an output file that cannot be made is refused before the command starts', () => {
  const { status, stdout, stderr } = run([pinspect, 'record', '-o', 'no/folder', '--', 'echo', 'started']);
  assert.deepEqual({ status, stdout }, { status: 1, stdout: '' });
  assert.match(stderr, /no\/folder.*No such file/);
});

test('record and doctor explain themselves', () => {
  for (const command of ['record', 'doctor'])
    assert.match(succeed([pinspect, command, '--help']).stdout, new RegExp(`pinspect ${command}`));
});

test('doctor finds perf_event where it is permitted', needsPerf, () => {
  assert.match(succeed([pinspect, 'doctor']).stdout, /^ +perf +yes\b/m);
});

test('without the libraries, doctor promises the perf engine, and it works', needsPerf, () => {
  const alone = join(newFolder(), 'bin/pinspect');
  cpSync(pinspect, alone);
  assert.match(succeed([alone, 'doctor']).stdout, /^ +timer +no\b[^]*will use the perf engine/m);
  const profile = new Profile();
  succeed([alone, 'record', ...profile.options, '--', program('spin'), '50']);
  profile.assertCalledThrough('main', 'spin');
});

test('with too few descriptors for perf_event, doctor and record both take the timer engine', needsPerf, () => {
  const limited = ['prlimit', '--nofile=60'];
  assert.match(succeed([...limited, pinspect, 'doctor']).stdout, /ulimit -Hn[^]*will use the timer engine/);
  const profile = new Profile();
  succeed([...limited, ...profile.recording(['true'])]);
  assert.match(profile.info().notes.join(), /timer engine was used.*ulimit -Hn/);
});

test('doctor names a seccomp filter that refuses perf_event, and the engine that is left', () => {
  const { stdout } = succeed([program('without_perf'), pinspect, 'doctor']);
  assert.match(stdout, /^ +perf +no\b/m);
  assert.match(stdout, /seccomp/);
  assert.match(stdout, /will use the timer engine/);
});
