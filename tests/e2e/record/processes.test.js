// `record` follows what a command starts, and none of it notices.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { java, newFolder, program, succeed, testEngines, testJdks } from '../support/harness.js';
import { record } from '../support/profile.js';

for (const way of ['fork', 'vfork', 'posix_spawn', 'exec', 'failed-exec', 'close-all']) {
  testEngines(`sampling goes on after ${way}`, (engine) => {
    const profile = record({ engine }, [program('processes'), way]);
    profile.assertTimes(profile.truth);
    for (const [frame] of profile.truth) profile.assertCalledThrough('_start', frame);
  });
}

testEngines('a child\'s samples carry its own pid', (engine) => {
  const profile = record({ engine }, [program('processes'), 'fork']);
  const samples = profile.records('sample');
  const pidsOf = (frame) => [...new Set(samples
    .filter(({ frames }) => frames.some(({ name }) => name === frame)).map(({ pid }) => pid))];
  const [parent, child] = new Set(profile.records('process').map(({ pid }) => pid));
  assert.deepEqual(['before', 'child', 'after'].map(pidsOf), [[parent], [child], [parent]]);
});

testEngines('a large process can fork at the highest rate', (engine) => {
  record({ engine, interval: 0.1 }, [program('processes'), 'slow-fork'])
    .assertCalledThrough('_start', 'child');
});

testEngines('a program has the descriptors that it has unprofiled', (engine) => {
  const command = ['sh', '-c', 'ls /proc/$$/fd; ls /proc/self/fd'];
  assert.equal(record({ engine }, command).stdout, succeed(command).stdout);
});

testEngines('many brief processes get their share', (engine) => {
  const profile = record({ engine }, ['sh', '-c', 'for i in $(seq 20); do "$0" 40; done', program('spin')]);
  profile.assertTimes([['spin', 20 * 40]]);
  profile.assertCalledThrough('_start', 'main', 'spin');
});

testJdks('JVMs that a script starts are followed', (engine, jdk) => {
  const script = join(newFolder(), 'start.sh');
  writeFileSync(script, '#!/bin/sh\n"$@" Tiers calls | cat\nexec "$@" DeepStack 1\n', { mode: 0o755 });
  const profile = record({ engine }, [script, ...java(jdk)]);
  profile.assertCalledThrough('Tiers.main', 'Tiers.outer', 'Tiers.inner');
  profile.assertCalledThrough('DeepStack.main', 'Work.compute');
});
