// HotSpot's frames on aarch64.
import assert from 'node:assert/strict';
import { assertNear, isWhole, sum, weightOf } from '../e2e/support/profile.js';
import { hardware, testInGuest } from './guest.js';

hardware.shift = 0;

const java = true;

function assertPartial(profile, share) {
  const partial = profile.stacks().filter((stack) => !isWhole(stack));
  assert.ok(weightOf(partial) <= share * weightOf(profile.stacks()), profile.describe(partial));
}

// With 3,000 samples, 4 points are 4.4 standard errors.
testInGuest('CpuSplit is within 4 points', 'pinspect record -i 200us -- java CpuSplit 0.6', (profile) => {
  // The truth for leaf is timed around driver, whose loop weighs more where all instructions take as long.
  const split = ['driver', 'middle', 'small'].map((method) => profile.total(`CpuSplit.${method}`));
  assert.ok(profile.total('CpuSplit.leaf') > 0.75 * split[0], profile.describe());
  const measured = sum(profile.truth.map(([, ms]) => ms));
  profile.truth.forEach(([frame, ms], i) => assertNear(split[i] / sum(split), ms / measured, 0.04, `share of ${frame}`));
  profile.assertCalledThrough('JavaMain', 'CpuSplit.main', 'CpuSplit.driver', 'CpuSplit.leaf');
}, { java });

testInGuest('at most 0.5 % of javac\'s stacks are partial', `
  cd /pinspect/sources
  pinspect record -o $OLDPWD/pinspect.data -- java -m jdk.compiler/com.sun.tools.javac.Main -d /tmp CpuSplit.java LockFight.java`,
(profile) => {
  assertPartial(profile, 0.005);
  profile.assertCalledThrough('JavaMain', 'com.sun.tools.javac.Main.main', 'com.sun.tools.javac.main.JavaCompiler.attribute');
}, { java });

testInGuest('stubs and intrinsics are under their true caller', 'pinspect record -- java -Xbatch Stubs', (profile) => {
  profile.assertTimes(profile.truth);
  profile.assertCalledThrough('Stubs.main', 'Stubs.copyOften', 'Stubs.copy', /copy_longs/);
  profile.assertCalledThrough('Stubs.main', 'Stubs.checksum', /^updateBytesCRC32/);
  profile.assertCalledThrough('Stubs.main', 'Stubs.powerOften', 'Stubs.power', /ieee754_pow/);
  profile.assertCalledThrough('Stubs.main', 'Stubs.dispatch', /^[iv]table /);
  assertPartial(profile, 0.005);
}, { java });

testInGuest('stacks pass through JNI in both directions', 'pinspect record -- java JniCalls /pinspect/programs/libjni_calls.so',
  (profile) => profile.assertCalledThrough('JavaMain', 'JniCalls.main', 'JniCalls.down', 'Java_JniCalls_down',
    'JniCalls.up', 'JniCalls.down', 'Java_JniCalls_down', 'native_work'), { java });

testInGuest('a running JVM is sampled, and its threads have whole names', `
  mkfifo /tmp/input /tmp/output
  java Resident run Flight </tmp/input >/tmp/output &
  exec 3>/tmp/input 4</tmp/output
  read -r _ pid <&4
  pinspect record -p $pid -d 1s --engine timer -e cpu,wall
  exec 3>&-
  cat <&4
  wait $!`, (profile) => {
  profile.assertCalledThrough('Resident.main', 'Flight.main', 'Flight.hot');
  assert.ok(profile.records('thread').some(({ name }) => name === 'Signal Dispatcher'));
  assert.match(profile.stdout, /^done$/m);
}, { java });
