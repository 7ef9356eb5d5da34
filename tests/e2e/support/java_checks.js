// What holds for the frames of every JVM: whole stacks, with names, lines and tiers.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { inProject, java, program } from './harness.js';
import { record, weightOf } from './profile.js';

/** Tests by name. Each takes an engine and a JDK. */
export const frameChecks = new Map();

const source = readFileSync(inProject('tests/programs/Tiers.java'), 'utf8').split('\n');
const lineOf = (method) => 1 + source.findIndex((line) => line.endsWith(`// line of ${method}`));

/** The Tiers frames of a sample, as in "outer:11 c2 osr". */
const spell = ({ frames }) => frames.filter(({ name }) => name.startsWith('Tiers.'))
  .map(({ name, line, tier, inlined, osr }) =>
    `${name.slice('Tiers.'.length)}:${line} ${tier}${inlined ? ' inlined' : osr ? ' osr' : ''}`)
  .join(', ');

// -Xbatch makes the thread wait for the compiler, however busy the machine is.
const tiers = [
  { flags: ['-Xint'], mode: 'calls', outer: 'interpreter', inner: 'interpreter' },
  { flags: ['-XX:TieredStopAtLevel=1'], mode: 'calls', outer: 'c1', inner: 'c1 inlined' },
  { flags: ['-XX:-TieredCompilation'], mode: 'calls', outer: 'c2', inner: 'c2 inlined' },
  { flags: ['-XX:-TieredCompilation'], mode: 'osr', outer: 'c2 osr', inner: 'c2 inlined' },
];

for (const { flags, mode, outer, inner } of tiers) {
  frameChecks.set(`frames have their line and tier: ${outer}`, (engine, jdk) => {
    const profile = record({ engine }, java(jdk, '-Xbatch', ...flags, 'Tiers', mode));
    profile.assertCalledThrough('JavaMain', 'Tiers.main', 'Tiers.outer', 'Tiers.inner');

    const expected = `main:${lineOf('main')} interpreter, outer:${lineOf('outer')} ${outer}, ` +
      `inner:${lineOf('inner')} ${inner}`;
    const samples = profile.records('sample').filter((sample) => spell(sample).includes('inner'));
    const right = samples.filter((sample) => spell(sample) === expected);
    assert.ok(weightOf(right) > weightOf(samples) / 2,
      `expected ${expected}, but found\n${[...new Set(samples.map(spell))].join('\n')}`);
  });
}

frameChecks.set('stubs and intrinsics are under their true caller', (engine, jdk) => {
  const profile = record({ engine }, java(jdk, '-Xbatch', 'Stubs'));
  profile.assertTimes(profile.truth);
  profile.assertCalledThrough('Stubs.main', 'Stubs.copyOften', 'Stubs.copy', /jbyte.*arraycopy/);
  profile.assertCalledThrough('Stubs.main', 'Stubs.checksum', /^updateBytesCRC32/);
  profile.assertCalledThrough('Stubs.main', 'Stubs.powerOften', 'Stubs.power');
  profile.assertCalledThrough('Stubs.main', 'Stubs.dispatch', /^[iv]table /);
});

frameChecks.set('stacks pass through JNI in both directions', (engine, jdk) => {
  record({ engine }, java(jdk, 'JniCalls', program('libjni_calls.so'))).assertCalledThrough(
    'JavaMain', 'JniCalls.main', 'JniCalls.down', 'Java_JniCalls_down',
    'JniCalls.up', 'JniCalls.down', 'Java_JniCalls_down', 'native_work');
});

frameChecks.set('compiler and collector threads have names and whole stacks', (engine, jdk) => {
  const profile = record({ engine }, java(jdk, '-XX:+UseG1GC', '-Xbatch', 'VmThreads'));
  // JDK 8 runs a full collection on a single thread.
  const [collector, collecting] = jdk.version === 8
    ? [/^VM Thread/m, /^G1MarkSweep::invoke_at_safepoint/]
    : [/^GC Thread#/m, /^G1FullGC\w+Task::work/];
  const start = /^(thread_native_entry|java_start)/;
  profile.assertCalledThrough(start, /^C2Compiler::compile_method/);
  profile.assertCalledThrough(start, collecting);
  const threads = profile.records('thread').map(({ name }) => name).join('\n');
  assert.match(threads, /^C2 CompilerThre/m);
  assert.match(threads, collector);
});

frameChecks.set('a Java stack of 1 MB stays whole in user mode', (engine, jdk) => {
  const depth = 10_900; // of 96 bytes each in the interpreter
  const profile = record({ engine, interval: 10 }, java(jdk, '-Xss4m', 'DeepStack', `${depth}`));
  const stacks = profile.stacks().filter(({ names }) => names.at(-1) === 'Work.compute');
  assert.notEqual(stacks.length, 0);
  for (const { names } of stacks) {
    assert.ok(names.includes('JavaMain'), names[0]);
    assert.equal(names.filter((name) => name === 'DeepStack.descend').length, depth);
  }
});

frameChecks.set('odd but legal names survive', (engine, jdk) => {
  const profile = record({ engine }, java(jdk, 'OddNames'));
  const methods = ['OddNames$Template.it\'s "odd"\\', 'OddNames$Template.größe𝒳'];
  profile.assertCalledThrough('java.lang.Thread.run', ...methods, 'Work.compute');

  const dumped = profile.records('sample').flatMap(({ frames }) => frames.map(({ name }) => name));
  for (const method of methods) assert.ok(dumped.includes(method), `dump lacks ${method}`);
  assert.ok(profile.records('thread').some(({ name }) => name === 'a;b "c"'));
});
