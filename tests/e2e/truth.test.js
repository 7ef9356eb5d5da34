// Each frame's share of the samples is within 4 points of what the program measured itself.
import assert from 'node:assert/strict';
import { java, program, testEngines, testJdks } from './harness.js';
import { assertNear, record, sum } from './profile.js';

/**
 * Repeats the command until its frames have used that much CPU time. The timer engine samples once
 * a kernel tick, so it needs more. The times make 4 points at least 4.5 standard errors at 250 Hz.
 */
function assertShares(engine, command, seconds) {
  const frames = new Map();
  const total = (field) => sum([...frames.values()].map((frame) => frame[field]));
  while (total('measured') < seconds[engine] * 1000) {
    const profile = record({ engine, interval: 0.5 }, command);
    assert.notEqual(profile.truth.length, 0, 'the program printed no truth');
    for (const [name, ms] of profile.truth) {
      const { measured = 0, sampled = 0 } = frames.get(name) ?? {};
      frames.set(name, { measured: measured + ms, sampled: sampled + profile.total(name) });
    }
  }
  for (const [name, { measured, sampled }] of frames)
    assertNear(sampled / total('sampled'), measured / total('measured'), 0.04, `share of ${name}`);
  assertNear(total('sampled') / total('measured'), 1, 0.25, 'sampled over measured time');
}

testJdks('CpuSplit: inlined code without safepoints', (engine, jdk) => {
  assertShares(engine, java(jdk, 'CpuSplit', '3.5'), { perf: 2.5, timer: 12.5 });
});

// In the programs below the frames take turns in long phases, which leaves less to chance.

testJdks('ClassChurn: unloaded classes and a reused code cache', (engine, jdk) => {
  assertShares(engine, java(jdk, 'ClassChurn'), { perf: 1, timer: 4 });
});

testJdks('SleepVsSpin: waiting threads use no CPU', (engine, jdk) => {
  assertShares(engine, java(jdk, 'SleepVsSpin', '1'), { perf: 0.7, timer: 0.7 });
});

testEngines('native_split: no frame pointers, and libraries that share an address', (engine) => {
  assertShares(engine, [program('native_split'), '3'], { perf: 2.5, timer: 2.5 });
});

testEngines('threads that live shorter than the interval get their share', (engine) => {
  const profile = record({ engine, interval: 2 }, [program('short_threads')]);
  profile.assertTimes(profile.truth);
});
