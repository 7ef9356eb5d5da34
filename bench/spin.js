// The time that a spinning thread loses to a sample, interrupt and signal included.
import { program, succeed } from '../tests/e2e/support/harness.js';
import { interleave, scale } from './measure.js';
import { printTable, printTarget } from './print.js';
import { asyncProfiler, everyone, recordingIn } from './profilers.js';

/** By profiler, the µs that a thread loses to a sample, and those of them in its handler. */
export async function threadLosses() {
  const args = ['-cp', program('classes'), 'ClockGaps', `${3 * scale}`];
  const results = await interleave(everyone, (profiler, folder) => {
    const output = succeed(profiler.command(recordingIn(folder), args));
    const [, gaps, lostUs] = /^(\S+) gaps and (\S+) us lost a second$/m.exec(output.stdout).map(Number);
    return { gaps, lostUs, handlerUs: profiler.figures?.(recordingIn(folder), output).handlerUs ?? 0 };
  });
  // Kernel ticks take time from an unprofiled thread too.
  for (const result of Object.values(results)) result.sampleUs = (result.lostUs - results.unprofiled.lostUs) / 1000;
  return results;
}

export async function spin() {
  const results = await threadLosses();
  printTable('50 frames, 1 kHz', results, {
    'gaps a second': (r) => r.gaps,
    'µs lost a second': (r) => r.lostUs,
    'µs a sample': (r) => r.sampleUs,
  });
  printTarget('time lost ÷ async-profiler\'s', results.pinspect.sampleUs / results[asyncProfiler.name]?.sampleUs, 1);
}
