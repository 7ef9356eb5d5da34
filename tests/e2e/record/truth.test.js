// Each frame's share of the samples is within 4 points of what the program measured itself.
import { spawn } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { java, jdks, needsPerf, program, testEngines, testJdks } from '../support/harness.js';
import { assertNear, assertShares, record, sum, truthOf } from '../support/profile.js';
import { resident, startRecorder, untilSampling, untilWorked, whileRunning } from '../support/resident.js';
import { recordRunning } from '../support/running.js';

testJdks('CpuSplit: inlined code without safepoints', (engine, jdk) => {
  assertShares(engine, java(jdk, 'CpuSplit', '3.5'), { perf: 2.5, timer: 12.5 });
});

for (const jdk of jdks) {
  test(`CpuSplit: attached after it was compiled [${jdk.name}]`, needsPerf, async () => {
    const [file, ...args] = java(jdk, 'CpuSplit', '3');
    const child = spawn(file, args, { stdio: ['ignore', 'pipe', 'inherit'] });
    const output = text(child.stdout);
    await sleep(1000);
    const profile = recordRunning(child.pid, { seconds: 600, interval: 0.5 });
    const truth = new Map(truthOf(await output));
    for (const frame of ['CpuSplit.middle', 'CpuSplit.small']) {
      assertNear(profile.total(frame) / profile.total('CpuSplit.main'),
        truth.get(frame) / sum([...truth.values()]), 0.04, `share of ${frame}`);
    }
  });
}

test('CpuSplit: attached without perf_event', async () => {
  let recording;
  const output = await whileRunning(resident(jdks.at(-1), 'run CpuSplit 0.5'), async (pid) => {
    recording = startRecorder(pid);
    await untilSampling(pid);
    await untilWorked(pid, 11_000);
  }, /^ready \d+\n(truth .*\n)*done\n$/);
  await recording.ended;
  const { profile } = recording;
  const measured = (prefix) =>
    sum(truthOf(output).filter(([frame]) => frame.startsWith(prefix)).map(([, ms]) => ms));
  for (const frame of ['CpuSplit.middle', 'CpuSplit.small']) {
    assertNear(profile.total(frame) / profile.total('CpuSplit.main'),
      measured(frame) / measured('CpuSplit'), 0.04, `share of ${frame}`);
  }
});

// In the programs below the frames take turns in long phases, which leaves less to chance.

testJdks('ClassChurn: unloaded classes and a reused code cache', (engine, jdk) => {
  // Enough classes that the first batches, whose names may be lost, weigh little.
  assertShares(engine, java(jdk, 'ClassChurn', engine === 'perf' ? '9000' : '18000'), { perf: 1, timer: 3.5 });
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
