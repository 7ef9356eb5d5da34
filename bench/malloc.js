// What `record -e malloc` adds to a malloc and a free, beside two other samplers at the same interval.
import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { pinspect, program, succeed } from '../tests/e2e/support/harness.js';
import { interleave } from './measure.js';
import { printTable, printTarget } from './print.js';
import { asyncLibrary, recordingIn } from './profilers.js';

const JEMALLOC = { LD_PRELOAD: 'libjemalloc.so.2' };

const subjects = [
  { name: 'alone' },
  { name: 'pinspect', isRecorded: true },
  ...(existsSync(asyncLibrary)
    ? [{ name: 'async-profiler', env: { LD_PRELOAD: asyncLibrary, ASPROF_COMMAND: 'start,nativemem=256k,cstack=dwarf,file=out.jfr' } }]
    : []),
  { name: 'jemalloc', env: JEMALLOC },
  { name: 'jemalloc and pinspect', env: JEMALLOC, isRecorded: true },
  { name: 'jemalloc and its profiler', env: { ...JEMALLOC, MALLOC_CONF: 'prof:true,lg_prof_sample:18' } },
];

/**
 * @param {{ isRecorded?: boolean, env?: object }} subject
 * @param {string} cwd
 */
function measure({ isRecorded, env }, cwd) {
  const [one, all] = [1, availableParallelism()].map((threads) => Number(/^[\d.]+$/m.exec(succeed([
    ...(isRecorded ? [pinspect, 'record', '-e', 'malloc', '-o', recordingIn(cwd), '--'] : []), program('malloc_cost'), `${threads}`,
  ], { cwd, env: { ...process.env, ...env } }).stdout)));
  return { one, all };
}

export async function malloc() {
  const results = await interleave(subjects, measure);
  printTable('ns a pair', results, { 'one thread': (r) => r.one, 'all CPUs': (r) => r.all });
  printTarget('ns more for a pair', Math.max(results.pinspect.one - results.alone.one, results.pinspect.all - results.alone.all), 5);
  printTarget('time of a loop that only allocates, over unprofiled', results.pinspect.one / results.alone.one, 1.1);
}
