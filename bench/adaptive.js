// `record -e calls --adaptive` on the real workloads: its cost once warm, and how true it is.
import { join } from 'node:path';
import { pinspect, program, succeed } from '../tests/e2e/harness.js';
import { workloadArguments, workloads } from '../tests/workloads/real.js';
import { inFolder, jdk, median, scale } from './measure.js';
import { printTable, printTarget } from './print.js';

const RUNS = Math.max(3, Math.round(24 * scale));
const MARK = / \[(counted|\w+: at least)\]$/;

function repeated(name) {
  const all = workloadArguments(name);
  const at = all.findIndex((word) => ['-cp', '-m'].includes(word));
  const [path, ...rest] = all[at] === '-cp' ? all.slice(at + 1) : ['.', all[at + 1].split('/')[1], ...all.slice(at + 2)];
  return [jdk.java, ...all.slice(0, at), '-cp', `${program('classes')}:${path}`, 'WarmLoop', `${RUNS}`, ...rest];
}

/** Medians of the last third of the runs; with options, also the recording's stacks. */
const measure = (name, options) => inFolder((cwd) => {
  const file = join(cwd, 'pinspect.data');
  const { stdout } = succeed([...(options ? [pinspect, 'record', '-o', file, ...options, '--'] : []), ...repeated(name)],
    { cwd, timeout: 0 });
  const warm = [...stdout.matchAll(/^run (\S+) (\S+)$/gm)].slice(-Math.ceil(RUNS / 3));
  const collapsed = options && succeed([pinspect, 'export', '-f', 'collapsed', '--metric', 'ns', file],
    { timeout: 0, maxBuffer: 2 ** 31, encoding: 'buffer' }).stdout;
  return { own: median(warm.map((run) => Number(run[1]))), all: median(warm.map((run) => Number(run[2]))), collapsed };
});

function* stacksIn(collapsed) {
  for (let at = 0, end; (end = collapsed.indexOf(10, at)) >= 0; at = end + 1) {
    const line = collapsed.toString('utf8', at, end);
    const space = line.lastIndexOf(' ');
    yield [line.slice(0, space).split(';'), Number(line.slice(space))];
  }
}

/** Percentages by method, where a stack counts for its innermost method that stayed timed. */
function shares(collapsed, timed) {
  const sums = new Map();
  let total = 0;
  for (const [names, ns] of stacksIn(collapsed)) {
    const name = names.map((each) => each.replace(MARK, '')).findLast((each) => timed.has(each));
    if (!name) continue;
    sums.set(name, (sums.get(name) ?? 0) + ns);
    total += ns;
  }
  return new Map([...sums].map(([name, ns]) => [name, 100 * ns / total]));
}

function worstOfTen(calls, samples) {
  const timed = new Set();
  for (const [names] of stacksIn(calls)) names.filter((name) => !MARK.test(name)).forEach((name) => timed.add(name));
  const sampled = shares(samples, timed);
  return Math.max(...[...shares(calls, timed)].sort((a, b) => b[1] - a[1]).slice(0, 10)
    .map(([name, share]) => Math.abs(share - (sampled.get(name) ?? 0))));
}

export async function adaptive() {
  for (const name of process.env.WORKLOADS?.split(' ') ?? Object.keys(workloads)) {
    const plain = await measure(name);
    const adapted = await measure(name, ['-e', 'calls', '--adaptive']);
    const sampled = await measure(name, ['-i', '5ms']);
    printTable(`CPU seconds of ${name}, warm`, { 'unprofiled': plain, '--adaptive': adapted },
      { 'its thread': (r) => r.own, 'process': (r) => r.all, 'process ×': (r) => r.all / plain.all });
    printTarget('slowdown of its thread', adapted.own / plain.own, 1.3);
    printTarget('points from the samples, worst of ten methods', worstOfTen(adapted.collapsed, sampled.collapsed), 5);
  }
}
