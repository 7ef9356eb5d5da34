// What exact calls cost: a tiny method beside JFR and async-profiler, and the real workloads.
import { join } from 'node:path';
import { inProject, program, succeed } from '../tests/e2e/support/harness.js';
import { workloadArguments, workloads } from '../tests/workloads/real.js';
import { interleave, jdk, rounds, scale, timed } from './measure.js';
import { printTable, printTarget } from './print.js';
import { asyncLibrary, asyncProfiler, recordingIn } from './profilers.js';

const jprof = (options) => (folder) =>
  [`-agentpath:${inProject('build/lib/libjprof.so')}=start,logpath=${join(folder, 'logs')},${options}`];
const jfr = (setting) => (folder) => ['-Xlog:jfr+startup=off',
  `-XX:StartFlightRecording:filename=${recordingIn(folder)},maxsize=50m,${setting}=TinyCalls::tiny`];
const tracing = (threshold) => (folder) =>
  [`-agentpath:${asyncLibrary}=start,trace=TinyCalls.tiny${threshold},file=${join(folder, 'calls.txt')}`];
const unprofiled = { name: 'unprofiled', flags: () => [] };

async function tinyMethod() {
  const results = await interleave([
    unprofiled,
    { name: 'counted', flags: jprof('calltree,appclasses') },
    { name: 'timed', flags: jprof('metrics=ptt_cycles,appclasses') },
    { name: 'RECORD', flags: jprof('record,metrics=ptt_cycles,appclasses') },
    ...(jdk.version < 25 ? [] : [
      { name: 'JFR method timing', flags: jfr('method-timing') },
      { name: 'JFR method trace', flags: jfr('method-trace') },
    ]),
    ...(asyncProfiler.absent ? [] : [
      { name: 'async-profiler, under its threshold', flags: tracing(':10ms') },
      { name: 'async-profiler, every call', flags: tracing('') },
    ]),
  ], ({ flags }, folder) => {
    const { stdout } = succeed([jdk.java, ...flags(folder), '-cp', program('classes'), 'TinyCalls', `${2 * scale}`]);
    return { ns: Number(/^[\d.]+$/m.exec(stdout)[0]) };
  });
  const added = (result) => result.ns - results.unprofiled.ns;
  printTable('a tiny method', results, { 'ns a call': (r) => r.ns, added });
  printTarget('ns for a counted call', results.counted.ns, 8);
  printTarget('ns for a timed call', results.timed.ns, 45);
}

/** The whole run, with the JVM's start and the writing of log-rt. */
async function workload(name) {
  const results = await interleave([
    unprofiled,
    { name: 'application', flags: jprof('calltree,appclasses') },
    { name: 'all classes', flags: jprof('calltree') },
  ], ({ flags }, folder) => {
    const { wall, cpu, megabytes } = timed([jdk.java, ...workloadArguments(name, flags(folder))], folder);
    return { wall, cpu, megabytes };
  }, Math.min(rounds, 3));
  const slowdown = (result) => result.wall / results.unprofiled.wall;
  printTable(`CALLTREE on ${name}`, results, {
    seconds: (r) => r.wall,
    '×': slowdown,
    'CPU ×': (r) => r.cpu / results.unprofiled.cpu,
    'MB added': (r) => r.megabytes - results.unprofiled.megabytes,
  });
  printTarget('slowdown with the application\'s classes', slowdown(results.application), 3);
  printTarget('slowdown with all classes', slowdown(results['all classes']), 6);
}

export async function calls() {
  await tinyMethod();
  for (const name of Object.keys(workloads)) await workload(name);
}
