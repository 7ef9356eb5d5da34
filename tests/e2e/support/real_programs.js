// Profiles the real workloads, for the tests and the soak.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { workloadArguments, workloadsFor } from '../../workloads/real.js';
import { jdks, needsPerf, newFolder, succeed } from './harness.js';
import { isWhole, record, sum, weightOf } from './profile.js';

/** What a run printed and wrote, without what differs between any two runs. */
export function outputOf(name, { stdout, stderr }, folder) {
  const digest = createHash('sha256');
  for (const file of readdirSync(folder, { recursive: true }).sort()) {
    digest.update(file);
    // A Lucene index holds random ids and the time.
    if (name !== 'lucene' && statSync(join(folder, file)).isFile())
      digest.update(readFileSync(join(folder, file)));
  }
  return {
    stdout: stdout.replace(/^\d+ total milliseconds$/m, ''),
    stderr: stderr.replace(/^pinspect: .*\n/gm, ''),
    files: digest.digest('hex'),
  };
}

const unprofiled = new Map();

/** Records a workload, and checks that its output is the same as unprofiled. */
export function recordWorkload(settings, jdk, name, flags) {
  const command = [jdk.java, ...workloadArguments(name, flags, jdk)];
  const key = command.join('\n');
  if (!unprofiled.has(key)) {
    const cwd = newFolder();
    unprofiled.set(key, outputOf(name, succeed(command, { cwd }), cwd));
  }
  const cwd = newFolder();
  const profile = record(settings, command, { cwd });
  assert.deepEqual(outputOf(name, profile, cwd), unprofiled.get(key));
  return profile;
}

// A process starts in the loader or in _start, and any other thread in libc's clone. Stripped
// files have no names for those.
const firstFrame = /^(_start$|java\+|_dl_|ld-linux|libc\.so|_*clone|thread_start)/;

// A thread that has given up its memory has no user stack any more.
const startsRight = ({ names }) => firstFrame.test(names[0]) || names.includes('do_exit');

/** At most 0.2 % of the samples are lost or miss their thread's first frame, marked or not. */
function assertWholeStacks(profiles) {
  const lost = sum(profiles.map((profile) => profile.info().lost));
  const stacks = profiles.flatMap((profile) => profile.stacks())
    .filter(({ names }) => names.at(-1) !== '[not sampled]');
  const bad = stacks.filter((stack) => !isWhole(stack) || !startsRight(stack));
  const all = weightOf(stacks) + lost;
  assert.ok(all > 0 && weightOf(bad) + lost <= 0.002 * all,
    `of ${all} samples, ${lost} are lost and ${weightOf(bad)} not whole${profiles[0].describe(bad)}`);
}

/** Defines the tests for each of the JDKs, run with these flags. */
export function testWorkloads(flags, onJdks = jdks) {
  for (const jdk of onJdks) {
    const names = workloadsFor(jdk);
    for (const name of names) {
      test(`${name} [${jdk.name}] [perf]`, needsPerf, () => {
        assertWholeStacks([recordWorkload({ engine: 'perf', interval: 0.5 }, jdk, name, flags)]);
      });
    }
    // The engine matters little to the unwinder, so one JDK will do for the timer.
    if (jdk !== onJdks.at(-1)) continue;
    // At one sample a kernel tick, a single workload gives too few to tell 0.2 % from chance.
    test(`all together [${jdk.name}] [timer]`, () => {
      assertWholeStacks(names.map((name) => recordWorkload({ engine: 'timer' }, jdk, name, flags)));
    });
  }
}
