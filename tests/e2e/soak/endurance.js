// Parts of `make soak` that look for a crash or a hang, more than at the stacks.
import assert from 'node:assert/strict';
import { rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { workloadArguments, workloadsFor } from '../../workloads/real.js';
import { allJdks, java, jdks, needsPerf, newFolder, program, succeed } from '../support/harness.js';
import { record } from '../support/profile.js';
import { recordWorkload } from '../support/real_programs.js';

const minutes = Number(process.env.SOAK_MINUTES ?? 20);

// A small code cache is flushed all the time, which deoptimises frames that are on a stack.
const churn = [
  '-XX:ReservedCodeCacheSize=8m', '-XX:+UnlockDiagnosticVMOptions', '-XX:-DisplayVMOutput',
  '-XX:-PrintWarnings',
];

export function testEndurance() {
  test(`${minutes} minutes at 10 kHz, with class unloading and deoptimisation`, needsPerf, () => {
    const settings = { engine: 'perf', interval: 0.1, options: ['-e', 'cpu,wall,sched'] };
    const runs = allJdks.flatMap((jdk) => [
      () => record(settings, java(jdk, 'ClassChurn')),
      ...workloadsFor(jdk).map((name) => () =>
        recordWorkload(settings, jdk, name, [...churn, ...(jdk.version > 8 ? ['-Xlog:disable'] : [])])),
    ]);
    // A stride that mixes the JDKs, so that a short run meets them all.
    for (let i = 0, end = Date.now() + minutes * 60_000; Date.now() < end; i += 7) {
      const profile = runs[i % runs.length]();
      assert.ok(profile.info().complete);
      rmSync(dirname(profile.file), { recursive: true });
    }
  });
}

export function testBesideJfr() {
  for (const jdk of jdks) {
    test(`both record each workload [${jdk.name}]`, () => {
      for (const name of workloadsFor(jdk)) {
        const file = join(newFolder(), 'flight.jfr');
        const profile = recordWorkload({ interval: 0.1 }, jdk, name,
          ['-Xlog:jfr+startup=off', `-XX:StartFlightRecording:settings=profile,filename=${file}`]);
        assert.ok(profile.total(/^Jfr/) > 0 && statSync(file).size > 0);
      }
    });
  }
}

export function testFastWalks() {
  for (const jdk of allJdks) {
    const flags = [...churn, ...(jdk.version > 8 ? ['-Xlog:disable'] : [])];
    const commands = [java(jdk, ...flags, 'ClassChurn'), ...workloadsFor(jdk).map((name) => [jdk.java, ...workloadArguments(name, flags, jdk)])];
    test(`the step cache changes no frame [${jdk.name}]`, needsPerf, () => {
      for (const command of commands) {
        const { stderr } = succeed([program('compare_walks'), 'record', '-i', '200us', '--', ...command], { cwd: newFolder() });
        assert.match(stderr, /^0 of \d{4,} walks differ$/m);
      }
    });
  }
}
