// Taking measurements through the noise of a shared machine.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { jdks, newFolder, scratch, succeed } from '../tests/e2e/support/harness.js';

export const jdk = jdks.at(-1);
export const rounds = Number(process.env.ROUNDS ?? 5);
/** Shortens or lengthens the runs that have no natural length. */
export const scale = Number(process.env.SCALE ?? 1);

export function median(numbers) {
  const sorted = [...numbers].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Gives the body a folder for as long as it runs. */
export async function inFolder(body) {
  const folder = newFolder();
  try {
    return await body(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/**
 * Measures each subject once a round, each round starting with another, so that drift hits all
 * alike. `measure` gives an object of figures; the result has their medians by subject name.
 */
export async function interleave(subjects, measure, times = rounds) {
  const runs = subjects.map(() => []);
  for (let round = 0; round < times; round++) {
    for (const turn of subjects.keys()) {
      const i = (round + turn) % subjects.length;
      runs[i].push(await inFolder((folder) => measure(subjects[i], folder)));
    }
  }
  const medians = (list) => Object.fromEntries(
    Object.keys(list[0]).map((figure) => [figure, median(list.map((run) => run[figure]))]));
  return Object.fromEntries(subjects.map(({ name }, i) => [name, medians(runs[i])]));
}

/** Runs a command. Gives its output, its seconds of wall and CPU time, and its peak memory. */
export function timed(command, cwd = scratch) {
  const file = join(scratch, 'usage');
  const start = performance.now();
  const output = succeed(['/usr/bin/time', '-o', file, '-f', '%U %S %M', ...command],
    { cwd, timeout: 0 });
  const wall = (performance.now() - start) / 1000;
  const [user, system, kilobytes] = readFileSync(file, 'utf8').split(' ').map(Number);
  return { ...output, wall, cpu: user + system, megabytes: kilobytes / 1024 };
}
