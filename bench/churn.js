// The CPU time of 40,000 short threads, with all that profiling them costs.
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { asNobody, publicFolder } from '../tests/e2e/support/running.js';
import { interleave, timed } from './measure.js';
import { printTable, printTarget } from './print.js';

export async function churn() {
  const home = publicFolder('short_lives');
  const record = (...options) => (file) => ['bin/pinspect', 'record', '-o', file, ...options, '--'];
  const subjects = [
    { name: 'unprofiled', prefix: () => [] },
    { name: 'pinspect', prefix: record() },
    ...(process.getuid() === 0 ? [{ name: 'without root', prefix: (file) => [...asNobody, ...record()(file)] }] : []),
    { name: 'timer engine', prefix: record('--engine', 'timer') },
  ];
  const results = await interleave(subjects, ({ prefix }, folder) => {
    chmodSync(folder, 0o777);
    const { cpu } = timed([...prefix(join(folder, 'churn.data')), './short_lives', 'churn'], home);
    return { cpu };
  });
  const ratio = ({ cpu }) => cpu / results.unprofiled.cpu;
  printTable('40,000 threads', results, { 'CPU s': ({ cpu }) => cpu, '× unprofiled': ratio });
  for (const name of ['pinspect', 'without root'].filter((each) => each in results))
    printTarget(`CPU time over unprofiled, ${name}`, ratio(results[name]), 1.2);
}
