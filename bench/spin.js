// The time that a spinning thread loses to a sample, interrupt and signal included.
import { program, succeed } from '../tests/e2e/support/harness.js';
import { interleave, scale } from './measure.js';
import { printTable, printTarget } from './print.js';
import { asyncProfiler, everyone, recordingIn } from './profilers.js';

export async function spin() {
  const args = ['-cp', program('classes'), 'ClockGaps', `${3 * scale}`];
  const results = await interleave(everyone, (profiler, folder) => {
    const { stdout } = succeed(profiler.command(recordingIn(folder), args));
    const [, gaps, lostUs] = /^(\S+) gaps and (\S+) us lost a second$/m.exec(stdout).map(Number);
    return { gaps, lostUs };
  });
  // Kernel ticks take time from an unprofiled thread too.
  const perSample = (result) => (result?.lostUs - results.unprofiled.lostUs) / 1000;
  printTable('50 frames, 1 kHz', results, {
    'gaps a second': (r) => r.gaps,
    'µs lost a second': (r) => r.lostUs,
    'µs a sample': perSample,
  });
  printTarget('time lost ÷ async-profiler\'s',
    perSample(results.pinspect) / perSample(results[asyncProfiler.name]), 1);
}
