// The time and memory that `hdump` takes, beside VisualVM's heap library.
import { existsSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { java, pinspect, succeed } from '../tests/e2e/support/harness.js';
import { visualVm, visualVmJar } from '../tests/e2e/read/visualvm.js';
import { inFolder, interleave, jdk, scale, timed } from './measure.js';
import { printTable, printTarget } from './print.js';

/** Maps, strings and lists of small objects, with references across them. Part 1 is 2 GB. */
function makeDump(folder, part) {
  const path = join(folder, `${part}.hprof`);
  const counts = { orders: 2.5e6, sessions: 3e6, listeners: 6e5, links: 3e6 };
  succeed(java(jdk, '-Xmx4g', '-XX:+UseParallelGC', 'Leaks',
    ...Object.entries(counts).map(([what, count]) => `${what}=${Math.round(count * part * scale)}`),
    `dump=${path}`), { timeout: 0 });
  return path;
}

export const heap = () => inFolder(async (folder) => {
  const [quarter, whole] = [0.25, 1].map((part) => makeDump(folder, part));
  const subjects = [
    { name: 'hdump, a quarter', dump: quarter, command: [pinspect, 'hdump', quarter] },
    { name: 'hdump', dump: whole, command: [pinspect, 'hdump', whole] },
  ];
  if (existsSync(visualVmJar)) {
    subjects.push({ name: 'VisualVM', dump: whole, command: visualVm(jdk, whole) });
  }
  const results = await interleave(subjects, ({ dump, command }) => {
    for (const cache of ['hwcache', 'nbcache']) {
      rmSync(`${dump}.${cache}`, { recursive: true, force: true });
    }
    const { wall, cpu, megabytes } = timed(command);
    return { wall, cpu, megabytes, size: statSync(dump).size / 2 ** 20 };
  });
  printTable('retained sizes', results, {
    'dump MB': (r) => r.size,
    's': (r) => r.wall,
    'CPU s': (r) => r.cpu,
    'peak MB': (r) => r.megabytes,
  });
  const { hdump, VisualVM: peer, 'hdump, a quarter': small } = results;
  printTarget('time over VisualVM\'s', hdump.wall / peer?.wall, 0.2);
  printTarget('peak memory over the dump\'s size', hdump.megabytes / hdump.size, 1);
  printTarget('CPU time a byte, over that of a quarter', hdump.cpu / hdump.size / (small.cpu / small.size), 1.25);
});
