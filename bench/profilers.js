// How each profiler records a JVM, and what it says about its recording.
//
// command(file, javaArguments, microseconds) gives the command line.
// figures(file, output) gives at least the number of stacks taken.
// attach(pid, file, microseconds, seconds) gives the µs a sample of its handler and its recorder.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pinspect, program, run, succeed } from '../tests/e2e/support/harness.js';
import { jdk } from './measure.js';
import { cpuUs, growthIn, whileRecording } from './warm_jvm.js';

export const jfrTool = join(jdk.home, 'bin/jfr');
export const asyncLibrary = process.env.ASYNC_PROFILER ?? '';

/** JFR's tool insists on the extension, and the others do not mind. */
export const recordingIn = (folder) => join(folder, 'recording.jfr');

/** A recorder's µs a sample once it has settled, with those of its threads in the JVM. */
const recorderCost = (command, pid, microseconds, seconds) => whileRecording(command, async (recorder) => {
  const [outside, inside, sampled] = await growthIn(seconds, () => [cpuUs(recorder), cpuUs(pid, /^pinspect/), cpuUs(pid)]);
  return { recorderUs: (outside + inside) / (sampled / microseconds) };
});

const unprofiled = {
  name: 'unprofiled',
  command: (file, args) => [jdk.java, ...args],
};

export const ours = {
  name: 'pinspect',
  command: (file, args, microseconds = 1000) =>
    [pinspect, 'record', '-o', file, '-i', `${microseconds}us`, '--', jdk.java, ...args],
  figures(file) {
    const info = JSON.parse(succeed([pinspect, 'info', '--json', file]).stdout);
    const samples = info.sampled_cpu_ns / info.interval;
    return {
      samples,
      handlerUs: info.capture_ns / samples / 1000,
      recorderUs: info.recorder_cpu_ns / samples / 1000,
    };
  },
  async attach(pid, file, microseconds, seconds) {
    const cost = await recorderCost([pinspect, 'record', '-o', file, '-i', `${microseconds}us`, '-p', `${pid}`], pid, microseconds, seconds);
    return { ...ours.figures(file), ...cost };
  },
};

export const asyncProfiler = {
  name: 'async-profiler',
  absent: !existsSync(asyncLibrary) && 'ASYNC_PROFILER is not the path of libasyncProfiler.so',
  command: (file, args, microseconds = 1000) => [
    jdk.java,
    `-agentpath:${asyncLibrary}=start,event=cpu,interval=${microseconds}us,features=stats,jfr,file=${file}`,
    ...args,
  ],
  figures(file, { stdout, stderr }) {
    const [, stacks, ns] = /Collected (\d+) stacks, avg time = (\d+) ns/.exec(stdout + stderr);
    return { samples: Number(stacks), handlerUs: ns / 1000 };
  },
  async attach(pid, file, microseconds, seconds) {
    const tell = (options) => succeed([join(jdk.home, 'bin/jcmd'), `${pid}`, 'JVMTI.agent_load', asyncLibrary, `"${options},log=${file}.log"`]);
    tell(`start,event=cpu,interval=${microseconds}us,features=stats,jfr,file=${file}`);
    const [threadsUs, sampled] = await growthIn(seconds, () => [cpuUs(pid, /^Async-profiler/), cpuUs(pid)]);
    tell('stop');
    return {
      ...asyncProfiler.figures(file, { stdout: readFileSync(`${file}.log`, 'utf8'), stderr: '' }),
      recorderUs: threadsUs / (sampled / microseconds),
    };
  },
};

const jfr = {
  name: 'JFR',
  // Only the samples of Java threads, which is the least that it can record.
  command: (file, args) => [
    jdk.java, '-Xlog:jfr+startup=off',
    `-XX:StartFlightRecording:filename=${file},settings=none,` +
      '+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=1ms',
    ...args,
  ],
  figures(file) {
    const { stdout } = succeed([jfrTool, 'summary', file]);
    return { samples: Number(/jdk\.ExecutionSample +(\d+)/.exec(stdout)[1]) };
  },
};

const perfRecord = (file, microseconds) =>
  ['perf', 'record', '-o', file, '-e', 'cpu-clock', '-c', `${microseconds * 1000}`, '-g', '--no-buildid-cache', '--no-bpf-event'];

export const perf = {
  name: 'perf',
  absent: run([program('can_sample'), 'user']).status !== 0 && 'perf_event is refused to this user',
  command: (file, args, microseconds = 1000) =>
    [...perfRecord(file, microseconds), '--', jdk.java, '-XX:+PreserveFramePointer', ...args],
  figures: (file, { stderr }) => ({ samples: Number(/\((\d+) samples\)/.exec(stderr)[1]) }),
  attach: (pid, file, microseconds, seconds) => recorderCost([...perfRecord(file, microseconds), '-p', `${pid}`], pid, microseconds, seconds),
};

const peers = [asyncProfiler, jfr, perf];
export const absentPeers = peers.filter((peer) => peer.absent)
  .map(({ name, absent }) => `${name}, because ${absent}`);
export const everyone = [unprofiled, ours, ...peers.filter((peer) => !peer.absent)];
