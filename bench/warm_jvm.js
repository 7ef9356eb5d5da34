// A JVM that runs a real workload again and again, and what a profiler costs that attaches to it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { program } from '../tests/e2e/support/harness.js';
import { workloadArguments } from '../tests/workloads/real.js';
import { inFolder, jdk, scale } from './measure.js';

/** @param {string} name */
export function repeated(name) {
  const all = workloadArguments(name);
  const at = all.findIndex((word) => ['-cp', '-m'].includes(word));
  const [path, ...rest] = all[at] === '-cp' ? all.slice(at + 1) : ['.', all[at + 1].split('/')[1], ...all.slice(at + 2)];
  return [jdk.java, ...all.slice(0, at), '-cp', `${program('classes')}:${path}`, 'WarmLoop', ...rest];
}

/**
 * Gives the body the pid of a JVM that has run the workload for a while, and goes on.
 * @param {string} name
 * @param {(pid: number) => Promise<void>} body
 */
export const withWarmJvm = (name, body) => inFolder(async (cwd) => {
  const [file, ...args] = repeated(name);
  const child = spawn(file, args, { cwd, stdio: ['pipe', 'ignore', 'ignore'] });
  child.stdin.write('\n'.repeat(10_000));
  try {
    await sleep(30_000 * scale);
    await body(child.pid);
  } finally {
    child.kill('SIGKILL');
    await once(child, 'close');
  }
});

/**
 * The CPU time of a process so far, in µs; with `names`, that of the threads with such a name.
 * @param {number} pid
 * @param {RegExp} [names]
 */
export function cpuUs(pid, names) {
  const read = (/** @type {string} */ file) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, 'utf8');
    } catch {
      return '0'; // the thread has just ended
    }
  };
  const ofThreads = readdirSync(`/proc/${pid}/task`).filter((tid) => !names || names.test(read(`task/${tid}/comm`)))
    .reduce((sum, tid) => sum + parseInt(read(`task/${tid}/schedstat`)) / 1000, 0);
  // These ticks are coarse, but include the threads that have ended.
  const [user, system] = read('stat').split(') ')[1].split(' ').slice(11).map(Number);
  return names ? ofThreads : Math.max(ofThreads, (user + system) * 10_000);
}

/**
 * By how much each of some figures grows in a while.
 * @param {number} seconds
 * @param {() => number[]} read
 */
export async function growthIn(seconds, read) {
  const before = read();
  await sleep(seconds * 1000);
  return read().map((figure, i) => figure - before[i]);
}

/**
 * Runs a recorder, lets it settle, and gives what the body measures of its pid.
 * @template T
 * @param {string[]} command
 * @param {(pid: number) => Promise<T>} body
 */
export async function whileRecording([file, ...args], body) {
  const child = spawn(file, args, { stdio: 'ignore' });
  const closed = once(child, 'close');
  try {
    await sleep(6000 * scale);
    return await body(child.pid);
  } finally {
    child.kill('SIGTERM');
    await closed;
  }
}
