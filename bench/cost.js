// What a sample costs in all, on real programs: cold and warm, at 1 kHz and at 100 Hz.
//
// The interrupt's part cannot be told from a real program's own time, so it is what a spinning
// thread loses outside the handler. To that come the handler's time on the real program, and all
// CPU time of the recorder and of the profiler's threads in the JVM.
import { statSync } from 'node:fs';
import { workloadArguments } from '../tests/workloads/real.js';
import { interleave, scale, timed } from './measure.js';
import { printTable, printTarget } from './print.js';
import { asyncProfiler, everyone, recordingIn } from './profilers.js';
import { threadLosses } from './spin.js';
import { withWarmJvm } from './warm_jvm.js';

function measureCold(workload, microseconds, profiler, folder) {
  const file = recordingIn(folder);
  const output = timed(profiler.command(file, workloadArguments(workload), microseconds), folder);
  const times = { wall: output.wall, cpu: output.cpu };
  if (!profiler.figures) return times;
  const figures = profiler.figures(file, output);
  return { ...times, ...figures, bytes: statSync(file).size / figures.samples };
}

function print(title, results, losses, more, limits) {
  for (const [name, result] of Object.entries(results)) {
    const isWhole = 'handlerUs' in result || 'recorderUs' in result;
    result.interruptUs = isWhole ? losses[name].sampleUs - losses[name].handlerUs : NaN;
    result.allUs = result.interruptUs + (result.handlerUs ?? 0) + (result.recorderUs ?? 0);
  }
  printTable(title, results, {
    'interrupt µs': (r) => r.interruptUs,
    'handler µs': (r) => r.handlerUs,
    'recorder µs': (r) => r.recorderUs,
    'µs in all': (r) => r.allUs,
    ...more,
  });
  const [own, peer] = [results.pinspect, results[asyncProfiler.name]];
  if (!limits) return;
  printTarget('in all ÷ async-profiler\'s', own.allUs / peer?.allUs, limits.all);
  printTarget('recorder ÷ async-profiler\'s walk', own.recorderUs / peer?.handlerUs, limits.recorder);
}

async function cold(workload, losses) {
  for (const microseconds of [1000, 10_000]) {
    const isFast = microseconds === 1000;
    const results = await interleave(everyone.filter(({ attach }) => attach || isFast),
      (...args) => measureCold(workload, microseconds, ...args));
    print(`${workload}, cold, ${1e6 / microseconds} Hz`, results, losses, {
      '× wall': (r) => r.wall / results.unprofiled?.wall,
      '× CPU': (r) => r.cpu / results.unprofiled?.cpu,
      'bytes a sample': (r) => r.bytes,
    }, isFast && { all: 0.65, recorder: 1 });
    if (isFast) printTarget('bytes a sample', results.pinspect.bytes, 25);
  }
}

const warm = (workload, losses) => withWarmJvm(workload, async (pid) => {
  for (const microseconds of [1000, 10_000]) {
    const results = await interleave(everyone.filter(({ attach }) => attach),
      (profiler, folder) => profiler.attach(pid, recordingIn(folder), microseconds, 8 * scale));
    print(`${workload}, warm, ${1e6 / microseconds} Hz`, results, losses, {},
      microseconds === 1000 && { all: 0.5, recorder: 0.35 });
  }
});

export async function cost() {
  const losses = await threadLosses();
  for (const workload of process.env.WORKLOADS?.split(' ') ?? ['javac', 'h2', 'rhino']) {
    await cold(workload, losses);
    await warm(workload, losses);
  }
}
