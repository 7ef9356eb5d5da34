// What sampling allocations and lock waits costs, at the same intervals as async-profiler.
import { pinspect, program } from '../tests/e2e/support/harness.js';
import { interleave, jdk, scale, timed } from './measure.js';
import { printTable, printTarget } from './print.js';
import { asyncLibrary, asyncProfiler, recordingIn } from './profilers.js';

const settings = [
  { event: 'alloc', ours: '524288', theirs: 'alloc=524288' },
  { event: 'lock', ours: '100us', theirs: 'lock=100us' },
];

export async function jvmEvents() {
  for (const { event, ours, theirs } of settings) {
    const peer = {
      name: asyncProfiler.name,
      command: (file) => [jdk.java, `-agentpath:${asyncLibrary}=start,${theirs},jfr,file=${file}`],
    };
    const results = await interleave([
      { name: 'unprofiled', command: () => [jdk.java] },
      { name: 'pinspect', command: (file) => [pinspect, 'record', '-o', file, '-e', event, '-i', ours, '--', jdk.java] },
      ...(asyncProfiler.absent ? [] : [peer]),
    ], ({ command }, folder) => {
      const { cpu, stdout } = timed([
        ...command(recordingIn(folder)), '-Xms256m', '-Xmx256m', '-cp', program('classes'),
        'EventLoad', event, `${Math.ceil(5000 * scale)}`,
      ]);
      return { cpu, work: Number(/^seconds (.*)$/m.exec(stdout)[1]) };
    });
    printTable(event, results, { 'CPU s, with the recorder': (r) => r.cpu, 'work s': (r) => r.work });
    printTarget(`${event}: CPU time over ${peer.name}`, results.pinspect.cpu / results[peer.name]?.cpu, 1);
  }
}
