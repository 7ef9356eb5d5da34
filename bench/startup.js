// How much later a program begins, and ends, when it is profiled.
import { pinspect, program, succeed } from '../tests/e2e/support/harness.js';
import { interleave, rounds } from './measure.js';
import { printTable, printTarget } from './print.js';
import { everyone, recordingIn } from './profilers.js';

const now = () => performance.timeOrigin + performance.now();

/** Each subject's command runs a program that prints the nanoseconds since 1970. */
async function compare(title, subjects, args) {
  const results = await interleave(subjects, ({ command }, folder) => {
    const start = now();
    const { stdout } = succeed(command(recordingIn(folder), args));
    return { begin: /^\d+$/m.exec(stdout)[0] / 1e6 - start, end: now() - start };
  }, 4 * rounds);
  const delay = (figure) => (result) => result[figure] - results.unprofiled[figure];
  printTable(title, results, {
    'ms to main': (r) => r.begin,
    'delay': delay('begin'),
    'ms to exit': (r) => r.end,
    'total delay': delay('end'),
  });
  printTarget('start-up delay, ms', delay('begin')(results.pinspect), 20);
}

export async function startup() {
  await compare('native', [
    { name: 'unprofiled', command: (file, args) => args },
    { name: 'pinspect', command: (file, args) => [pinspect, 'record', '-o', file, '--', ...args] },
  ], ['date', '+%s%N']);
  await compare('Java', everyone, ['-cp', program('classes'), 'PrintTime']);
}
