// The CPU time of wall-clock sampling, with 2,000 idle threads at 10 ms.
import { pinspect, program } from '../tests/e2e/support/harness.js';
import { interleave, jdk, scale, timed } from './measure.js';
import { printTable, printTarget } from './print.js';
import { asyncLibrary, asyncProfiler, recordingIn } from './profilers.js';

const ours = (name, ...wrapper) => ({
  name,
  command: (file) => [...wrapper, pinspect, 'record', '-o', file, '-e', 'wall', '--', jdk.java],
});
const peer = {
  name: asyncProfiler.name,
  command: (file) =>
    [jdk.java, `-agentpath:${asyncLibrary}=start,event=wall,interval=10ms,jfr,file=${file}`],
};

export async function wall() {
  const seconds = 10 * scale;
  const results = await interleave([
    { name: 'unprofiled', command: () => [jdk.java] },
    ours('pinspect'),
    ours('without perf_event', program('without_perf')),
    ...(asyncProfiler.absent ? [] : [peer]),
  ], ({ command }, folder) => {
    const { cpu } = timed([
      ...command(recordingIn(folder)), '-cp', program('classes'), 'IdleThreads', '2000', `${seconds}`,
    ]);
    return { cpu };
  });
  const added = (result) => result?.cpu - results.unprofiled.cpu;
  printTable(`${seconds} s`, results, { 'CPU s': (r) => r.cpu, 'added': added });
  for (const name of ['pinspect', 'without perf_event'])
    printTarget(`${name} over ${peer.name}`, added(results[name]) / added(results[peer.name]), 1);
}
