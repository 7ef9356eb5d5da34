// `record -e calls --adaptive` on the real workloads: its cost once warm, and how true it is.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pinspect, succeed } from '../tests/e2e/support/harness.js';
import { workloads } from '../tests/workloads/real.js';
import { inFolder, median, scale } from './measure.js';
import { printTable, printTarget } from './print.js';
import { repeated } from './warm_jvm.js';

const RUNS = Math.max(3, Math.round(24 * scale));
const MARK = / \[(counted|\w+: at least)\]$/;

/** A JVM that stands still between its runs, so that its JIT gets no time of the others'. */
async function startLoop(name, folder, options) {
  const cwd = mkdtempSync(join(folder, name));
  const [file, ...args] = [...(options ? [pinspect, 'record', ...options, '--'] : []), ...repeated(name)];
  const child = spawn(file, args, { cwd, stdio: ['pipe', 'pipe', 'ignore'] });
  const closed = once(child, 'close');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const numbers = async () => (await lines.next()).value.split(' ').slice(1).map(Number);
  const [pid] = await numbers();
  const runs = [];
  process.kill(pid, 'SIGSTOP');
  return {
    runs,
    async run() {
      process.kill(pid, 'SIGCONT');
      child.stdin.write('\n');
      const [own, all] = await numbers();
      process.kill(pid, 'SIGSTOP');
      runs.push({ own, all });
    },
    /** With options, it gives the recording's stacks. */
    async end() {
      process.kill(pid, 'SIGCONT');
      child.stdin.end();
      await closed;
      return options && succeed([pinspect, 'export', '-f', 'collapsed', '--metric', 'ns'],
        { cwd, timeout: 0, maxBuffer: 2 ** 31, encoding: 'buffer' }).stdout;
    },
  };
}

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
  const seen = new Set();
  for (const [names] of stacksIn(calls)) names.forEach((name) => seen.add(name));
  // Overloads share a name, so it stands for a timed method only if none of them has a mark.
  const marked = new Set([...seen].filter((name) => MARK.test(name)).map((name) => name.replace(MARK, '')));
  const timed = new Set([...seen].filter((name) => !MARK.test(name) && !marked.has(name)));
  const sampled = shares(samples, timed);
  return Math.max(...[...shares(calls, timed)].sort((a, b) => b[1] - a[1]).slice(0, 10)
    .map(([name, share]) => Math.abs(share - (sampled.get(name) ?? 0))));
}

async function measure(name, folder) {
  const loops = [];
  for (const options of [null, ['-e', 'calls', '--adaptive'], ['-i', '5ms']]) loops.push(await startLoop(name, folder, options));
  for (let run = 0; run < RUNS; run++) for (const loop of loops) await loop.run();
  const [, calls, samples] = await Promise.all(loops.map((loop) => loop.end()));

  const [plain, adapted] = loops.map(({ runs }) => runs.slice(-Math.ceil(RUNS / 3)));
  const ratio = (runs, figure) => median(runs.map((run, i) => run[figure] / plain[i][figure]));
  printTable(`CPU seconds of ${name}, warm`, { 'unprofiled': plain, '--adaptive': adapted }, {
    'its thread': (runs) => median(runs.map(({ own }) => own)),
    'process': (runs) => median(runs.map(({ all }) => all)),
    'process ×': (runs) => ratio(runs, 'all'),
  });
  printTarget('slowdown of its thread', ratio(adapted, 'own'), 1.3);
  printTarget('points from the samples, worst of ten methods', worstOfTen(calls, samples), 5);
}

export async function adaptive() {
  for (const name of process.env.WORKLOADS?.split(' ') ?? Object.keys(workloads)) await inFolder((folder) => measure(name, folder));
}
