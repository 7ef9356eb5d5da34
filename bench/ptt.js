// What it costs a thread to read its own CPU time.
import { program, succeed } from '../tests/e2e/support/harness.js';
import { interleave } from './measure.js';
import { printTable, printTarget } from './print.js';

export async function ptt() {
  const results = await interleave([
    { name: 'with perf_event', prefix: [] },
    { name: 'without', prefix: [program('without_perf')] },
  ], ({ prefix }) => JSON.parse(succeed([...prefix, program('ptt_cost')]).stdout));
  printTable('ns a reading', results, {
    'rdtsc': (r) => r.ticks,
    'PttGetThreadTime': (r) => r.time,
    'time and switches': (r) => r.metrics,
    'CLOCK_THREAD_CPUTIME_ID': (r) => r.clock,
  });
  const { time, ticks } = results['with perf_event'];
  printTarget('PttGetThreadTime over rdtsc', time / ticks, 2);
}
