// The cost of a full instruction trace of gzip, beside stepping and callgrind.
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { newFolder, pinspect } from '../tests/e2e/support/harness.js';
import { interleave, jdk, scale, timed } from './measure.js';
import { printTable, printTarget } from './print.js';

export async function itrace() {
  const input = join(newFolder(), 'input');
  writeFileSync(input, readFileSync(join(jdk.home, 'lib/modules')).subarray(0, 8e6 * scale));
  const gzip = ['gzip', '-k', '-f', input];
  const record = (...options) => [pinspect, 'record', '-e', 'itrace', ...options, '--'];

  const results = await interleave([
    { name: 'untraced', wrapper: [] },
    { name: 'translate', wrapper: record(), traces: true },
    // All of it would take hours. The untraced rest is taken off below.
    { name: 'step', wrapper: record('--engine', 'step', '--limit', `${Math.round(500_000 * scale)}`), traces: true },
    { name: 'callgrind', wrapper: ['valgrind', '--tool=callgrind'] },
  ], ({ wrapper, traces }, folder) => {
    const { wall, cpu, stderr } = timed([...wrapper, ...gzip], folder);
    const count = /(\d+) instructions written|Collected : (\d+)/.exec(stderr);
    const bytes = traces ? statSync(join(folder, 'pinspect.data')).size : NaN;
    return { wall, cpu, bytes, instructions: Number(count?.[1] ?? count?.[2]) };
  });
  const { untraced, translate, step, callgrind } = results;
  step.wall -= untraced.wall;
  step.cpu -= untraced.cpu;
  const rate = ({ instructions, wall }) => instructions / wall / 1e6;
  printTable('gzip', results, {
    'seconds': (r) => r.wall,
    'CPU seconds': (r) => r.cpu,
    'million instructions a second': rate,
  });
  console.log(`translation is ${Math.round(rate(translate) / rate(step))} times as fast as stepping`);
  printTarget('time of 1,000 translated instructions / one stepped', 1000 * rate(step) / rate(translate), 1);
  printTarget("time / callgrind's", translate.wall / callgrind.wall, 1);
  printTarget('bits an instruction', 8 * translate.bytes / translate.instructions, 1);
}
