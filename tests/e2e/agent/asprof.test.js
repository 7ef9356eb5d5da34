// libpinspect-asprof.so in the place of async-profiler's library. ASYNC_PROFILER names that library,
// to compare with, and ASYNC_PROFILER_JAR the jar of its Java class.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  allJdks, fileWith, inProject, java, jdks, needsPerf, newFolder, pinspect, program, run, succeed,
} from '../support/harness.js';
import { assertNear, sum } from '../support/profile.js';

const ours = inProject('build/lib/libpinspect-asprof.so');
const newest = jdks.at(-1);
const totalOf = (text, pattern) =>
  sum([...text.matchAll(/^(.*) (\d+)$/gm)].filter(([, stack]) => pattern.test(stack)).map(([, , value]) => Number(value)));

function profileOf(library, options, { jdk = newest, before = [] } = {}) {
  const cwd = newFolder();
  succeed([...before, ...java(jdk, `-agentpath:${library}=start,${options},file=out.collapsed`, 'Flight')], { cwd, env: { ...process.env, TMPDIR: cwd } });
  assert.deepEqual(readdirSync(cwd).filter((name) => name !== `pinspect-${process.getuid()}`), ['out.collapsed']);
  return readFileSync(join(cwd, 'out.collapsed'), 'utf8');
}

/** The options, a stack in async-profiler's spelling, its true value, and how far off it may be. */
const CASES = [
  ['event=alloc,total', /^Flight\.main;Flight\.allocate;int\[\]_\[i\]$/, 120e6, 35e6],
  ['event=lock,total,threads',
    /^\[a waiter with a long name tid=\d+\];java\/lang\/Thread\.run;.*Flight\.enter;Flight\$Gate_\[i\]$/, 250e6, 105e6],
  ['event=wall,interval=5ms,sig,dot', /^Flight\.main\(\[Ljava.lang.String\|\)V;Flight\.hot\(J\)V/, 150, 50],
];

for (const [options, stack, truth, tolerance] of CASES) {
  test(`the agent takes ${options}`, () => {
    for (const library of [ours, process.env.ASYNC_PROFILER].filter(Boolean)) {
      const text = profileOf(library, options);
      assertNear(totalOf(text, stack), truth, tolerance, `${library}\n${text.slice(0, 2000)}`);
    }
  });
}

for (const jdk of allJdks) {
  test(`the agent samples CPU time without perf_event [${jdk.name}]`, () => {
    const text = profileOf(ours, 'event=cpu,interval=4ms,include=Flight.hot,include=*.allocate,exclude=*allocate', { jdk, before: [program('without_perf')] });
    assert.ok(totalOf(text, /^Flight\.main;Flight\.hot/) > 0, text);
    assert.equal(totalOf(text, /^(?!.*Flight\.hot)/), 0, text);
  });
}

test('JMH\'s calls give each of its files', () => {
  const cwd = newFolder();
  const options = 'event=cpu,interval=2000000';
  const outputs = { 'summary.txt': 'summary,flat=200,traces=200', 'collapsed.csv': 'collapsed', 'flame.html': 'flamegraph', 'reverse.html': 'flamegraph,reverse', 'tree.html': 'tree' };
  const { stdout } = succeed(java(newest, 'ProfilerCalls', ours, 'version', `start,${options}`, 'warm', 'stop', `start,${options}`, 'hot', 'stop',
    ...Object.entries(outputs).map(([file, output]) => `${output},${options},file=${file}`),
    `start,${options},file=profile.jfr`, 'hot', 'stop'), { cwd });
  const read = (name) => readFileSync(join(cwd, name), 'utf8');
  assert.match(stdout, /^4\.\d+\nProfiling started\n/);
  assert.doesNotMatch(stdout, /Exception/);
  assert.match(read('summary.txt'), /^--- Execution profile ---\nTotal samples +: \d+\n[^]*\[ 0\] Flight\.mix\n {2}\[ 1\] Flight\.hot\n[^]*% +\d+ {2}Flight\.mix\n/);
  assert.ok(totalOf(read('collapsed.csv'), /Flight\.hot/) > 0);
  assert.equal(totalOf(read('collapsed.csv'), /Flight\.warm/), 0);
  for (const page of ['flame', 'reverse', 'tree']) assert.match(read(`${page}.html`), /^<!doctype html>/i);
  assert.match(succeed([pinspect, 'report', join(cwd, 'profile.jfr')]).stdout, /Flight\.mix/);
});

test('resume keeps what was sampled, and dump leaves it running', () => {
  const { stdout } = succeed(java(newest, 'ProfilerCalls', ours, 'start', 'warm', 'stop', 'status', 'resume', 'hot', 'dump,collapsed', 'status', 'start'));
  assert.match(stdout, /not active[^]*running for \d+ seconds\n.*IllegalStateException: Profiler already started/);
  for (const method of [/Flight\.hot/, /Flight\.warm/]) assert.ok(totalOf(stdout, method) > 0, stdout);
});

const preloaded = (command, script) => run(['perl', '-e', script], { env: { ...process.env, LD_PRELOAD: ours, ASPROF_COMMAND: command }, timeout: 30_000 });

test('a program that waits for all of its children ends, and its output is printed', needsPerf, () => {
  const { status, stdout } = preloaded('start,interval=1ms,flat=5', 'fork or exit; 1 while wait > 0; $n++ while (times)[0] < 0.2');
  assert.equal(status, 0);
  assert.match(stdout, /Total samples +: [1-9]/);
});

test('a program that reuses our descriptors keeps its files', needsPerf, () => {
  const file = fileWith('');
  const { status, stderr } = preloaded('start,collapsed', `use POSIX; POSIX::close($_) for 3..99; POSIX::open("${file}", O_RDWR) for 3..99`);
  assert.equal(status, 0);
  assert.match(stderr, /closed the profiler's descriptors/);
  assert.equal(readFileSync(file, 'utf8'), '');
});

test('a file that cannot be written is refused at the start', () => {
  assert.match(run(java(newest, 'ProfilerCalls', ours, 'start,file=/no/folder/x.html')).stderr, /IOException: cannot write \/no\/folder/);
});

test('an option that is not covered is refused by name', () => {
  for (const [option, message] of [['jfrsync=profile', /jfrsync/], ['event=Flight.hot', /Flight\.hot.*--trace/], ['interval=soon', /interval: soon/]]) {
    const { status, stderr } = run(java(newest, `-agentpath:${ours}=start,${option}`, 'Flight'));
    assert.notEqual(status, 0);
    assert.match(stderr, message);
  }
});

if (process.env.ASYNC_PROFILER_JAR) {
  test('async-profiler\'s own class drives the library', () => {
    const source = fileWith(`import one.profiler.*;
      class Driver { public static void main(String[] args) throws Exception {
        AsyncProfiler profiler = AsyncProfiler.getInstance(args[0]);
        profiler.start(Events.CPU, 2000000);
        Class.forName("Flight").getMethod("main", String[].class).invoke(null, (Object) new String[0]);
        profiler.stop();
        System.out.println("samples " + profiler.getSamples() + "\\n" + profiler.dumpCollapsed(Counter.SAMPLES));
      } }`, join(newFolder(), 'Driver.java'));
    const { stdout } = succeed([newest.java, '-cp', `${process.env.ASYNC_PROFILER_JAR}:${program('classes')}`, source, ours]);
    assert.ok(totalOf(stdout, /Flight\.hot/) > 0);
    assert.equal(totalOf(stdout, /^samples$/), totalOf(stdout, /^(?!samples$)/));
  });
}
