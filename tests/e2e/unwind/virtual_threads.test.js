// After a resume, a virtual thread's callers are in the heap. Its stacks have them, or are marked.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { libjvmOf, renamed, stripped } from '../support/altered_jdk.js';
import { allJdks, java, needs, needsPerf, testEngines } from '../support/harness.js';
import { isWhole, record, weightOf } from '../support/profile.js';

const DEPTH = 200; // as in Resumes.java
const carrier = ['start_thread', 'java.util.concurrent.ForkJoinWorkerThread.run',
  'jdk.internal.vm.Continuation.enterSpecial', 'jdk.internal.vm.Continuation.enter'];
const once = [...carrier, 'Resumes.serve', 'Resumes.request', 'Resumes.bottom'];

/** With more rounds if the machine is so fast that these give few samples. */
function recordResumes(settings, jdk, flags, [mode, rounds]) {
  for (let times = 1; ; times *= 3) {
    const profile = record(settings, java(jdk, ...flags, 'Resumes', mode, `${rounds * times}`));
    if (weightOf(profile.stacks('Resumes.bottom')) >= 100) return profile;
    assert.ok(times < 27, `too few samples${profile.describe()}`);
  }
}

/** Every stack of Resumes is exact or marked. Gives the share of the exact ones. */
function exactShare(profile) {
  const stacks = profile.stacks('Resumes.bottom');
  for (const { names } of stacks.filter(isWhole)) {
    const count = (frame) => names.filter((name) => name === frame).length;
    assert.equal(count('Resumes.descend'), DEPTH, names.join(';'));
    assert.deepEqual(names.filter((name) => once.includes(name)), once, names.join(';'));
    assert.ok(count('jdk.internal.vm.Continuation.yield0') <= 1, names.join(';'));
  }
  for (const { names } of profile.stacks('jdk.internal.vm.Continuation.yield0').filter(isWhole))
    assert.ok(names.includes('Resumes.serve'), names.join(';'));
  return weightOf(stacks.filter(isWhole)) / weightOf(stacks);
}

const compute = ['compute', '60'];
const setUps = [
  // Samples land at every point of a yield and a resume.
  { flags: ['-XX:+UseG1GC'], work: ['switch', '30000'] },
  { flags: ['-XX:+UseSerialGC', '-Xint'], work: ['switch', '3000'] },
  // From JDK 24 on, a thread that waits for a monitor is taken off its carrier.
  { flags: ['-XX:+UseParallelGC', '-XX:-UseCompressedOops'], work: ['contend', '10000'] },
  { flags: ['-XX:+UseParallelGC', '-Xint'], work: ['contend', '1500'], least: 0.8, only: 25 },
  { flags: ['-XX:+UseG1GC', '-XX:HeapBaseMinAddress=70g', '-XX:TieredStopAtLevel=1'] },
  // References to a chunk that ZGC has moved stay as they were until the program uses them.
  { flags: ['-XX:+UseZGC'], least: 0.5 },
  { flags: ['-XX:+UseZGC', '-XX:+ZGenerational'], least: 0.5, only: 21 },
];

const virtualJdks = allJdks.filter(({ version }) => version >= 21);

for (const jdk of virtualJdks) {
  testEngines(`VirtualThreads: heavy is under request [${jdk.name}]`, (engine) => {
    const profile = record({ engine }, java(jdk, 'VirtualThreads', '1000'));
    profile.assertCalledThrough(...carrier, 'VirtualThreads.request', 'VirtualThreads.handle',
      'VirtualThreads.heavy');
    // The handler reads the heap by system calls, which are not the program's time.
    assert.equal(profile.stacks('pi_frozen_find').length, 0);
  });

  for (const { flags, work = compute, least = 0.9, only = jdk.version } of setUps) {
    if (only !== jdk.version) continue;
    test(`a chain of chunks gives the exact stack: ${flags.join(' ')} [${jdk.name}]`, () => {
      const profile = recordResumes({ engine: 'timer' }, jdk, ['-Xmx256m', ...flags], work);
      const share = exactShare(profile);
      assert.ok(share >= least, `only ${share} of the stacks are whole${profile.describe()}`);
    });
  }
}

const newest = virtualJdks.at(-1);
const needsJdk = needs(newest, 'there is no JDK of version 21 or later');

function assertMarkedTruncated(profile) {
  assert.ok(exactShare(profile) < 0.5);
  const stacks = profile.stacks('Resumes.bottom');
  const broken = stacks.filter(({ names }) => names[0] === '[broken]');
  assert.ok(weightOf(broken) <= 0.02 * weightOf(stacks), profile.describe(broken));
}

test('from outside, frames in the heap are missing and marked', { ...needsPerf, ...needsJdk }, () => {
  assertMarkedTruncated(recordResumes({ engine: 'outside' }, newest, [], compute));
});

// With an AOT cache, later JDKs call this blob `continuation_blob (stub gen)`.
function withUnknownStubs() {
  const [name] = /StubRoutines \(continuation ?stubs\)/.exec(readFileSync(libjvmOf(newest), 'latin1'));
  return renamed(newest, name, 'continuation_blob (stub gen)');
}

test('the stubs that resume a thread are known under any name', needsJdk, () => {
  const profile = recordResumes({ engine: 'timer' }, withUnknownStubs(), [], compute);
  assert.ok(exactShare(profile) >= 0.9, profile.describe());
});

test('with a stripped libjvm they are marked, and a note names what is missing', needsJdk, () => {
  const profile = recordResumes({}, stripped(withUnknownStubs()), [], compute);
  assertMarkedTruncated(profile);
  const told = profile.info().notes.filter((note) => note.includes('virtual threads'));
  assert.equal(told.length, 1);
  assert.match(told[0], /lacks \S*_cont_returnBarrier.*stripped/);
});
