// Recording without end: whether memory, descriptors and disk stay flat, and what it costs.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { java, newFolder, pinspect, run, startUntilReady, succeed } from '../tests/e2e/support/harness.js';
import { until, withCgroup } from '../tests/e2e/support/running.js';
import { jdk, median } from './measure.js';
import { printTable, printTarget } from './print.js';

const seconds = 60 * Number(process.env.ROTATION_MINUTES ?? 30);
const service = java(jdk, '-Xmx128m', 'Churn', process.env.ROTATION_LOAD ?? '0.15');
const LOOKS = 180;

/** At 30 minutes: --rotate 60s --keep 300s. */
const recordTo = (folder) => [pinspect, 'record', '-i', '10ms', '-o', folder,
  '--rotate', `${seconds / 30}s`, '--keep', `${seconds / 6}s`];

function look(pid, folder) {
  const status = fs.readFileSync(`/proc/${pid}/status`, 'utf8');
  const { files, bytes, samples } = JSON.parse(succeed([pinspect, 'info', '--json', folder]).stdout);
  return {
    at: performance.now() / 1000,
    cpu: fs.readFileSync(`/proc/${pid}/schedstat`, 'utf8').split(' ')[0] / 1e9,
    megabytes: /^VmRSS:\s*(\d+)/m.exec(status)[1] / 1024,
    descriptors: fs.readdirSync(`/proc/${pid}/fd`).length,
    files,
    kilobytes: bytes / 1024,
    density: bytes / samples,
  };
}

/** Watches a recorder, and has `end` stop it. */
async function watch(pid, folder, end) {
  const looks = [];
  await until(() => run([pinspect, 'info', folder]).status === 0, 'it records');
  while (looks.length < LOOKS) {
    await sleep(1000 * seconds / LOOKS);
    looks.push(look(pid, folder));
  }
  await end();
  const kept = JSON.parse(succeed([pinspect, 'info', '--json', folder]).stdout);
  assert.ok(kept.complete);
  const [first, last] = [looks[0], looks.at(-1)];
  const recorder = 100 * (last.cpu - first.cpu) / (last.at - first.at);
  // The handler is timed by the clock, so on a busy machine this includes its waits for a CPU.
  return { looks, kept, recorder, handler: 100 * kept.capture_ns / kept.duration_ns };
}

async function withCommand() {
  const folder = newFolder();
  const running = await startUntilReady([...recordTo(folder), '--', ...service], { timeout: 0 });
  return watch(running.child.pid, folder, running.finish);
}

async function withAll() {
  let result;
  await withCgroup(async ({ name, enter }) => {
    const running = await startUntilReady([...enter, ...service], { timeout: 0 });
    const folder = newFolder();
    const [file, ...args] = [...recordTo(folder), '--cgroup', name];
    const recorder = spawn(file, args, { stdio: 'ignore' });
    result = await watch(recorder.pid, folder, async () => {
      recorder.kill();
      await once(recorder, 'exit');
      await running.finish();
    });
  });
  return result;
}

export async function rotation() {
  const [command, all] = await Promise.all([withCommand(), withAll()]);
  const results = { '-- COMMAND': command, '-a': all };
  const inSixth = (figure, sixth) => ({ looks }) => median(
    looks.slice((sixth - 1) * LOOKS / 6, sixth * LOOKS / 6).map((one) => one[figure]));
  const worst = (figure) => Math.max(...Object.values(results).map(figure));
  // The folder's size follows the work that the service got done, so its two factors are judged.
  const figures = { megabytes: 'recorder MB', descriptors: 'descriptors', files: 'files', density: 'bytes a sample' };

  for (const [figure, title] of Object.entries({ ...figures, kilobytes: 'folder KB' })) {
    printTable(title, results, Object.fromEntries([1, 2, 3, 4, 5, 6].map(
      (sixth) => [`to ${sixth * seconds / 6} s`, inSixth(figure, sixth)])));
  }
  printTable('% of one CPU', results, {
    'program': ({ kept }) => 100 * kept.kernel_cpu_ns / kept.duration_ns,
    'recorder': (r) => r.recorder,
    'in the program': (r) => r.handler,
    'samples lost': ({ kept }) => kept.lost,
  });
  for (const [figure, title] of Object.entries(figures)) {
    printTarget(`${title} in the last sixth ÷ in the third`,
      worst((r) => inSixth(figure, 6)(r) / inSixth(figure, 3)(r)), 1.1);
  }
  printTarget('% of one CPU for recorder and handler', worst((r) => r.recorder + r.handler), 1);
}
