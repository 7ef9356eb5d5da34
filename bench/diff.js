// How often `diff` raises a false alarm, and how often it finds a function that grew by 5 points.
// The 100 trials are different draws from 15 recordings a side, so they are not independent.
import { join } from 'node:path';
import { pinspect, program, succeed } from '../tests/e2e/support/harness.js';
import { workloadArguments } from '../tests/workloads/real.js';
import { inFolder } from './measure.js';
import { printTable, printTarget } from './print.js';
import { ours } from './profilers.js';

const RECORDINGS = 15;
const TRIALS = 100;

/** Records the programs in turns, so that drift hits all alike. Gives each one's files. */
function recordAll(folder, programs) {
  const files = programs.map((_, which) =>
    Array.from({ length: RECORDINGS }, (__, i) => join(folder, `${which}-${i}.data`)));
  for (let i = 0; i < RECORDINGS; i++) {
    programs.forEach((args, which) => succeed(ours.command(files[which][i], args), { cwd: folder }));
  }
  return files;
}

/** In how many trials `test` holds for the significant changes. The sides never share a recording. */
function countTrials(before, after, runs, options, test) {
  let count = 0;
  for (let trial = 0; trial < TRIALS; trial++) {
    // These steps have no factor in common with 15, and 15 × 8 orders are enough.
    const step = [1, 2, 4, 7, 8, 11, 13, 14][Math.floor(trial / RECORDINGS)];
    const places = Array.from({ length: 2 * runs }, (_, i) => (trial + i * step) % RECORDINGS);
    const { functions, subtrees, whole } = JSON.parse(succeed([pinspect, 'diff', '--json', '-n', '1', ...options,
      ...places.slice(0, runs).map((i) => before[i]), '--vs', ...places.slice(runs).map((i) => after[i])]).stdout);
    count += test([...functions, ...subtrees, whole].filter(({ significant }) => significant));
  }
  return count;
}

export const diff = () => inFolder((folder) => {
  const growth = (percent) => ['-cp', program('classes'), 'Growth', '3', `${percent}`];
  const [same, grown, rhino, xalan] = recordAll(folder,
    [growth(5), growth(10), workloadArguments('rhino'), workloadArguments('xalan')]);
  const any = (changes) => changes.length > 0;
  const results = Object.fromEntries([1, 3].map((runs) => [`${runs} a side`, {
    alarms: countTrials(same, same, runs, [], any),
    rhino: countTrials(rhino, rhino, runs, [], any),
    xalan: countTrials(xalan, xalan, runs, [], any),
    // The 5 points are of the main thread's time.
    found: countTrials(same, grown, runs, ['--thread', 'java', '--thread', 'main'],
      (changes) => changes.some(({ name, change }) => name === 'Growth.grows' && change > 0)),
  }]));
  printTable(`of ${TRIALS} trials`, results, {
    'false alarms': (r) => r.alarms,
    'false alarms, Rhino': (r) => r.rhino,
    'false alarms, Xalan': (r) => r.xalan,
    'found 5 points': (r) => r.found,
  });
  for (const [name, result] of Object.entries(results)) {
    printTarget(`false alarms, ${name}`, Math.max(result.alarms, result.rhino, result.xalan), 10);
    printTarget(`growths not found, ${name}`, TRIALS - result.found, 10);
  }
});
