// The JDKs that the other files leave out, and JVMs that tell less than usual.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { renamed, stripped } from '../support/altered_jdk.js';
import { allJdks, java, jdks, needs, needsPerf, otherJdks } from '../support/harness.js';
import { frameChecks } from '../support/java_checks.js';
import { assertShares, isWhole, record, weightOf } from '../support/profile.js';

const lacking = [8, 11, 17, 21, 25].filter((wanted) =>
  !allJdks.some(({ version }) => version === wanted));

test('each supported release is tested', needs(lacking.length === 0, `no JDK ${lacking}`), () => {
  assert.deepEqual(lacking, []);
});

// The engine matters little to the unwinder, and perf's samples hold on a busy machine.
for (const jdk of otherJdks) {
  for (const [name, check] of frameChecks)
    test(`${name} [${jdk.name}] [perf]`, needsPerf, () => check('perf', jdk));

  for (const [seconds, ...command] of [[2.5, 'CpuSplit', '2.7'], [1, 'ClassChurn', '9000'],
    [0.5, 'SleepVsSpin', '0.7']]) {
    test(`${command[0]} has the right shares [${jdk.name}] [perf]`, needsPerf, () => {
      assertShares('perf', java(jdk, ...command), { perf: seconds });
    });
  }

  test(`stacks are whole, and DebugNonSafepoints is on [${jdk.name}] [timer]`, () => {
    const profile = record({ engine: 'timer' }, java(jdk, 'DeepStack', '3'));
    profile.assertCalledThrough('JavaMain', 'DeepStack.main', 'DeepStack.descend', 'Work.compute');
    assert.doesNotMatch(profile.info().notes.join(), /DebugNonSafepoints|native frames only/);
  });
}

test('a stripped libjvm costs only the names of its own code', () => {
  const bare = stripped(jdks.at(-1));
  const stubs = record({}, java(bare, '-Xbatch', 'Stubs'));
  stubs.assertTimes(stubs.truth);
  stubs.assertCalledThrough('JavaMain', /^libjvm\.so\+0x/, 'Stubs.main', 'Stubs.copyOften');
  assert.notEqual(stubs.stacks('Stubs.copyOften', 'Stubs.copy', /^StubRoutines/).length, 0);
  assert.equal(stubs.stacks(/^JavaCalls::/).length, 0);

  // Without the JVM's counters, freed code must be noticed by looking at it again.
  const churn = record({}, java(bare, 'ClassChurn', '9000'));
  churn.assertTimes(churn.truth);
});

for (const [name, missing] of [
  ['_scopes_pcs_offset', 'nmethod::_scopes_pcs_offset'],
  ['gHotSpotVMTypeEntrySizeOffset', 'gHotSpotVMTypeEntrySizeOffset'],
]) {
  test(`a JVM without ${missing} gives native frames, and a note that says so`, () => {
    const profile = record({}, java(renamed(jdks[0], name), '-Xbatch', 'VmThreads'));
    const told = profile.info().notes.filter((note) => note.includes('native frames only'));
    assert.equal(told.length, 1);
    assert.ok(told[0].includes(missing), told[0]);

    profile.assertCalledThrough(/^thread_native_entry/, /^C2Compiler::compile_method/);
    assert.equal(profile.stacks(/^(VmThreads|java\.util)\./).length, 0);
    const generated = profile.stacks('[unknown]');
    assert.ok(weightOf(generated) > 0);
    for (const { names } of generated.filter(isWhole)) assert.ok(names.includes('start_thread'));
  });
}
