// The memory added to the program and used by the recorder, and whether it grows.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { program, succeed } from '../tests/e2e/support/harness.js';
import { javacArguments, workloadArguments } from '../tests/workloads/real.js';
import { interleave, scale } from './measure.js';
import { printTable, printTarget } from './print.js';
import { everyone, ours, recordingIn } from './profilers.js';

/** The peak resident megabytes in each /proc/PID/status of the text. */
const peaks = (text) => [...text.matchAll(/^VmHWM:\s*(\d+)/gm)].map(([, kb]) => kb / 1024);

async function inProgram() {
  const args = ['-cp', program('classes'), 'BusyThreads', `${10 * scale}`];
  const results = await interleave(everyone, (profiler, folder) => {
    const [half, end] = peaks(succeed(profiler.command(recordingIn(folder), args)).stdout);
    return { end, growth: end - half };
  });
  const added = (figure) => (result) => result[figure] - results.unprofiled[figure];
  printTable('16 busy threads', results,
    { 'peak MB': (r) => r.end, 'added': added('end'), 'added in second half': added('growth') });
  printTarget('MB added to the program', added('end')(results.pinspect), 16);
  printTarget('MB added in the second half', added('growth')(results.pinspect), 1);
}

async function watchRecorder({ args }, cwd) {
  const [file, ...rest] = ours.command(recordingIn(cwd), args);
  const recorder = spawn(file, rest, { cwd, stdio: 'ignore' });
  const seen = [];
  const timer = setInterval(
    () => seen.push(...peaks(readFileSync(`/proc/${recorder.pid}/status`, 'utf8'))), 50);
  const [status] = await once(recorder, 'exit');
  clearInterval(timer);
  assert.equal(status, 0);
  return { half: seen[seen.length >> 1], end: seen.at(-1) };
}

async function inRecorder() {
  const short = ['javac', 'h2', 'rhino'].map((name) => ({ name, args: workloadArguments(name) }));
  const seconds = 120 * scale;
  const long = {
    name: `javac for ${seconds} CPU s`,
    args: ['-cp', program('classes'), 'CompileLoop', `${seconds}`, ...javacArguments()],
  };
  const results = {
    ...(await interleave(short, watchRecorder)),
    ...(await interleave([long], watchRecorder, 1)),
  };
  printTable('recorder', results, { 'peak MB at half time': (r) => r.half, 'at the end': (r) => r.end });
  printTarget('MB in the recorder', Math.max(...Object.values(results).map((r) => r.end)), 64);
  const { half, end } = results[long.name];
  printTarget('peak at the end of the long run ÷ at half time', end / half, 1.1);
}

export async function memory() {
  await inProgram();
  await inRecorder();
}
