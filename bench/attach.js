// How soon after its start `record -p` takes the first sample of a JVM.
import { join } from 'node:path';
import { java, pinspect, program, startUntilReady, succeed } from '../tests/e2e/support/harness.js';
import { interleave, jdk, rounds } from './measure.js';
import { printTable, printTarget } from './print.js';

export async function attach() {
  const results = await interleave([
    { name: 'outside', wrapper: [] },
    { name: 'attach protocol', wrapper: [program('without_perf')] },
  ], async ({ wrapper }, folder) => {
    const file = join(folder, 'attached.data');
    const server = await startUntilReady(java(jdk, 'Server'));
    const start = process.hrtime.bigint();
    succeed([...wrapper, pinspect, 'record', '-o', file, '-d', '300ms', '-p', `${server.programPid}`]);
    await server.finish();
    const [, first] = /"type":"sample","time_ns":(\d+)/.exec(
      succeed([pinspect, 'dump', '--json', file]).stdout);
    return { delay: Number(BigInt(first) - start) / 1e6 };
  }, 2 * rounds);
  printTable('engine', results, { 'ms to the first sample': (r) => r.delay });
  for (const [name, { delay }] of Object.entries(results)) printTarget(`${name}, ms`, delay, 100);
}
