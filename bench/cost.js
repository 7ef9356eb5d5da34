// What a sample costs in time and on disk, at 1 kHz on real programs.
import { statSync } from 'node:fs';
import { workloadArguments } from '../tests/workloads/real.js';
import { interleave, timed } from './measure.js';
import { printTable, printTarget } from './print.js';
import { asyncProfiler, everyone, recordingIn } from './profilers.js';

function measure(workload, profiler, folder) {
  const file = recordingIn(folder);
  const output = timed(profiler.command(file, workloadArguments(workload)), folder);
  const times = { wall: output.wall, cpu: output.cpu };
  if (!profiler.figures) return times;
  const figures = profiler.figures(file, output);
  return { ...times, ...figures, bytes: statSync(file).size / figures.samples };
}

export async function cost() {
  for (const workload of ['javac', 'h2', 'rhino']) {
    const results = await interleave(everyone, (...args) => measure(workload, ...args));
    printTable(workload, results, {
      'wall s': (r) => r.wall,
      '× wall': (r) => r.wall / results.unprofiled.wall,
      '× CPU': (r) => r.cpu / results.unprofiled.cpu,
      'samples': (r) => r.samples,
      'handler µs': (r) => r.handlerUs,
      'recorder µs': (r) => r.recorderUs,
      'bytes a sample': (r) => r.bytes,
    });
    const { handlerUs, recorderUs, bytes } = results.pinspect;
    const walkUs = results[asyncProfiler.name]?.handlerUs;
    // The kernel's copy of the stack is in neither figure; spin.js measures that.
    printTarget('(handler + recorder) ÷ async-profiler\'s walk', (handlerUs + recorderUs) / walkUs, 1);
    printTarget('bytes a sample', bytes, 40);
  }
}
