// How fast a flat report of 1.2 million samples is: javac in a loop, sampled every 100 µs.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pinspect, program, succeed } from '../tests/e2e/support/harness.js';
import { javacArguments } from '../tests/workloads/real.js';
import { inFolder, interleave, jdk, scale, timed } from './measure.js';
import { printTable, printTarget } from './print.js';
import { asyncLibrary, asyncProfiler, jfrTool, ours, perf, recordingIn } from './profilers.js';

/** Gives the recording's file, its samples, and the pid of the JVM. */
export function recordCompiling(profiler, seconds, folder, flags = []) {
  const cwd = mkdtempSync(join(folder, profiler.name));
  const file = recordingIn(cwd);
  const args = [...flags, '-cp', program('classes'), 'CompileLoop', `${seconds}`, ...javacArguments()];
  const output = succeed(profiler.command(file, args, 100), { cwd, timeout: 0 });
  return { file, ...profiler.figures(file, output), pid: /^pid (\d+)/m.exec(output.stdout)[1] };
}

/** A reader is a recording with a name and a command. */
function ourReader(name, seconds, folder) {
  const recording = recordCompiling(ours, seconds, folder);
  return { ...recording, name, command: [pinspect, 'report', recording.file] };
}

function perfReaders(name, seconds, folder) {
  if (perf.absent) return [];
  const recording = recordCompiling(perf, seconds, folder,
    ['-XX:+UnlockDiagnosticVMOptions', '-XX:+DumpPerfMapAtExit']);
  process.on('exit', () => rmSync(`/tmp/perf-${recording.pid}.map`, { force: true }));
  const command = ['perf', 'report', '-i', recording.file, '--stdio', '--no-children', '-g', 'none'];
  return [{ ...recording, name, command }];
}

/** JFR cannot sample this fast, so its tool reads what async-profiler recorded. */
function jfrReaders(seconds, folder) {
  const jfrconv = join(asyncLibrary, '../../bin/jfrconv');
  const commands = Object.entries({
    'jfrconv': existsSync(jfrconv) && ((file) => [jfrconv, '-o', 'collapsed', file, 'out']),
    'jfr view': jdk.version >= 21 && ((file) => [jfrTool, 'view', 'hot-methods', file]),
  }).filter(([, command]) => command);
  if (asyncProfiler.absent || commands.length === 0) return [];
  const recording = recordCompiling(asyncProfiler, seconds, folder);
  return commands.map(([name, command]) => ({ ...recording, name, command: command(recording.file) }));
}

export const report = () => inFolder(async (folder) => {
  const seconds = 120 * scale;
  const full = ourReader('pinspect report', seconds, folder);
  const tenth = ourReader('pinspect report, a tenth', seconds / 10, folder);
  const trees = [full, tenth].map((reader) => ({ ...reader, name: `${reader.name}, tree`, command: [...reader.command, '--tree'] }));
  const peers = [...perfReaders('perf report', seconds, folder), ...perfReaders('perf report, a tenth', seconds / 10, folder),
    ...jfrReaders(seconds, folder)];

  const results = await interleave([full, tenth, ...trees, ...peers], ({ command, samples }, cwd) => {
    const { wall, megabytes } = timed(command, cwd);
    return { samples, wall, megabytes, sampleUs: wall * 1e6 / samples };
  });
  printTable('flat report', results, {
    'samples': (r) => r.samples,
    'seconds': (r) => r.wall,
    'µs a sample': (r) => r.sampleUs,
    'peak MB': (r) => r.megabytes,
  });
  const ratio = (own, peer) => results[own].sampleUs / results[peer]?.sampleUs;
  printTarget('time a sample ÷ perf\'s, in %', 100 * ratio(full.name, 'perf report'), 5);
  printTarget('the same with a tenth of the samples', 100 * ratio(tenth.name, 'perf report, a tenth'), 12.5);
  printTarget('peak MB', results[full.name].megabytes, 150);
  printTarget('time a sample of the tree ÷ that with a tenth of the samples', ratio(trees[0].name, trees[1].name), 1.2);
});
