// What a launched JVM gets beyond the kernel's samples, however it was started.
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { allJdks, java, jdks, needsPerf, newFolder, pinspect, program, startUntilReady, succeed } from '../support/harness.js';
import { isWhole, Profile, record, weightOf } from '../support/profile.js';
import { inProc, until } from '../support/resident.js';
import { asNobody, needsRoot, publicFolder } from '../support/running.js';

const newest = jdks.at(-1);
const hasHelper = (pid) => /libpinspect/.test(inProc(pid, 'maps'));

/** Inlining is described at every instruction, and the last method has its name. */
function assertHelped(wrapper, jdk, classes = program('classes')) {
  const command = (...words) => [...wrapper, jdk.java, '-cp', classes, ...words];
  const split = record({}, command('-Xbatch', 'CpuSplit', '0.3'));
  assert.ok(split.total('CpuSplit.leaf') > split.total('CpuSplit.middle'), split.describe());
  assert.deepEqual(split.info().notes, []);
  record({}, command('LastMoments', 'halt'))
    .assertCalledThrough('LastMoments.main', 'LastMoments.last', 'Work.compute');
}

test('a JVM behind env -i and a shell is helped', needsPerf, () => {
  assertHelped(['env', '-i', '/bin/sh', '-c', '"$@"; exit', 'sh'], jdks[0]);
});

test('so is one of another user, that cannot reach our library', { ...needsPerf, ...needsRoot }, () => {
  const hidden = join(dirname(pinspect), '../lib');
  const hide = ['unshare', '--mount', 'sh', '-c', 'mount -t tmpfs none "$0" && exec "$@"', hidden];
  assertHelped([...hide, ...asNobody], jdks[0], join(publicFolder('classes'), 'classes'));
});

for (const jdk of allJdks) {
  test(`a JVM's last method has its name, and its output is its own [${jdk.name}]`, needsPerf, () => {
    const profile = record({}, java(jdk, 'LastMoments'));
    profile.assertCalledThrough('LastMoments.main', 'LastMoments.last', 'Work.compute');
    assert.match(profile.stderr, /^pinspect: .*\n$/);
  });
}

test('a JVM that a program embeds is helped, and the program\'s waits go on', needsPerf, async () => {
  const libjvm = join(newest.home, 'lib/server/libjvm.so');
  const { programPid, finish } = await startUntilReady(new Profile().recording([program('embeds_jvm'), libjvm]));
  await until('the helper has its pool', () => /memfd:pinspect/.test(inProc(programPid, 'maps')));
  const { status, stdout } = await finish();
  assert.deepEqual([status, stdout], [0, `ready ${programPid}\ndone\n`]);
});

test('the outside engine leaves a JVM as it is', needsPerf, async () => {
  const profile = new Profile({ engine: 'outside' });
  const { programPid, finish } = await startUntilReady(profile.recording(java(newest, 'Resident', 'idle')));
  assert.equal(hasHelper(programPid), false);
  await finish();
  assert.match(profile.info().notes.join(), /runs without DebugNonSafepoints/);
});

test('a user\'s own choice of DebugNonSafepoints stands', needsPerf, () => {
  const flags = ['-XX:+UnlockDiagnosticVMOptions', '-XX:-DebugNonSafepoints'];
  assert.match(record({}, java(newest, ...flags, 'DeepStack', '1')).info().notes.join(),
    /runs without DebugNonSafepoints/);
});

test('a JVM outlives a recorder that is killed while it is being signalled', needsPerf, async () => {
  const command = ['sh', '-c', 'echo ready $$; exec "$@"', 'sh', ...java(newest, 'DeepCallers', '1', '600')];
  const { child, programPid, finish } = await startUntilReady(new Profile().recording(command));
  await until('the helper is loaded', () => hasHelper(programPid));
  await until('it has worked a while', () => Number(inProc(programPid, 'stat').split(' ')[13]) >= 40);
  child.kill('SIGKILL');
  assert.match((await finish()).stdout, /^truth cpu_ms:turns 6\d\d$/m);
});

test('without the helper, a JVM is still sampled and a note says what may be missing', needsPerf, () => {
  const alone = join(newFolder(), 'bin/pinspect');
  cpSync(pinspect, alone);
  const profile = new Profile();
  succeed([alone, ...profile.recording(java(newest, 'DeepStack', '1')).slice(1)]);
  profile.assertCalledThrough('DeepStack.main', 'Work.compute');
  assert.match(profile.info().notes.join(), /could not be helped.*libpinspect-sampler\.so/);
});

test('a thread with a short stack is never signalled', needsPerf, () => {
  const profile = record({}, java(newest, '-Xint', 'DeepStack', '10'));
  assert.equal(profile.info().captures, 0);
  assert.ok(profile.total('Work.compute') >= 300);
});

test('deep Java stacks have their own callers, however fast those change', needsPerf, () => {
  const profile = record({}, java(newest, 'DeepCallers', '1', '4000'));
  profile.assertCalledThrough('DeepCallers.first', 'DeepCallers.underFirst');
  profile.assertCalledThrough('DeepCallers.second', 'DeepCallers.underSecond');
  const wrong = [...profile.stacks('DeepCallers.first', 'DeepCallers.underSecond'),
    ...profile.stacks('DeepCallers.second', 'DeepCallers.underFirst')].filter(isWhole);
  assert.ok(weightOf(wrong) <= 0.005 * weightOf(profile.stacks()), profile.describe(wrong));
});
