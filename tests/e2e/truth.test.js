// Each frame's share of the samples is within 4 points of what the program measured itself.
import { java, program, testEngines, testJdks } from './harness.js';
import { assertShares, record } from './profile.js';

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
