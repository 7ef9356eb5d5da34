// JProf's options, logs, playback, rtdriver, and `record -e calls`.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { inProject, java, jdks, newFolder, pinspect, run, succeed } from '../support/harness.js';
import {
  agent, assertExactCounts, env, pathOf, profile, startOnDemand, total, truths,
} from '../support/jprof.js';

const jdk = jdks.at(-1);
const native = 'java.io.FileOutputStream.writeBytes';
const exact = ['ExactCalls', '200'];
const attempt = (options, cwd = newFolder()) => run(java(jdk, agent(options), ...exact), { cwd, env });
const drive = (...args) => run([pinspect, 'rtdriver', ...args], { env });
const counts = (nodes) => nodes.map((node) => `${pathOf(node)} ${node.CALLS} ${node.ID}`).sort();

function exported(file, ...options) {
  const { stdout } = succeed([pinspect, 'export', '-f', 'collapsed', ...options, file]);
  return stdout.trimEnd().split('\n').map((line) =>
    ({ name: /([^;]*) \d+$/.exec(line)[1], CALLS: Number(/\d+$/.exec(line)[0]) }));
}

test('the reference page is what ALLHELP prints', () => {
  const { status, stdout } = attempt('AllHelp');
  assert.equal(status, 0);
  const table = stdout.slice(stdout.indexOf('General options'), stdout.indexOf('\nJPROF EXITING'));
  assert.ok(readFileSync(inProject('docs/reference/jprof-options.md'), 'utf8').includes(table));
  assert.match(attempt('version').stdout, /^JPROF Version_\S+ .*\n\nJPROF EXITING\n$/);
});

test('a wrong option stops the JVM, and names the nearest', () => {
  const { status, stdout, stderr } = attempt('start,caltree');
  assert.equal(status, 1);
  assert.doesNotMatch(stdout, /truth/);
  assert.match(stderr, /unknown option 'caltree'; did you mean CALLTREE\?/);
});

test('an empty log says why', () => {
  const warning = (options) => succeed(java(jdk, agent(options), '-version'), { cwd: newFolder(), env }).stderr;
  assert.match(warning('record,nometrics'), /no calls were collected: add START/);
  assert.match(warning('calltree,start,threads=main,classmethods=String.length'), /list of methods matches none/);
  assert.match(warning('calltree,start,appclasses'), /No selected method was called/);
});

test('instructions give way only if they were implied', () => {
  const asked = attempt('metrics=cpi,start,appclasses');
  const implied = profile(jdk, 'callflow,start,appclasses,nopidx', exact);
  const hasCounters = asked.status === 0;
  if (!hasCounters) assert.match(asked.stderr, /CPI needs hardware counters/);
  assert.equal(implied.stderr.match(/gives way to PTT_CYCLES/g)?.length ?? 0, hasCounters ? 0 : 1);
  assert.match(implied.log('log-rt.1'), hasCounters ? /CEE PTT_INSTS PTT_CYCLES NAME/ : /CEE PTT_CYCLES NAME/);
});

test('the logs are named, and threads selected, as the options say', () => {
  const result = profile(jdk, 'calltree,begin,tprof,jpa,verbmsg,logpath=out,logprefix=my,logsuffix=.txt,' +
    '-methodtypes,tsnodes,appclasses,threads=calls*-calls\\-3', exact);
  const pid = /_(\d+)\.txt/.exec(succeed(['ls', join(result.cwd, 'out')]).stdout)[1];
  const symbols = readFileSync(`/tmp/Java${pid}.syms`, 'utf8');
  rmSync(`/tmp/Java${pid}.syms`);
  const log = (kind) => result.log(`out/my-${kind}_${pid}.txt`);
  const nodes = result.trees(`out/my-rt.1_${pid}.txt`);
  assert.deepEqual(nodes.filter(({ LV }) => LV === 0).map(({ name }) => name).sort(), ['calls-0', 'calls-1', 'calls-2']);
  assert.ok(nodes.every((node) => !/^\w:/.test(node.NAME) && node.TS > (node.parent?.TS ?? 0)));
  assert.match(log('jita2n'), /^[0-9a-f]{8} [0-9a-f]{8} [0-9a-f]{16} [0-9a-f]+ 3 Interpreter\n[0-9a-f]{64}$/m);
  assert.match(log('jita2n'), / 1 \S+\(\S*\)\S+\n[0-9a-f]{64}$/m);
  assert.match(log('jtnm'), /^TNM: [0-9a-f]+ ([0-9a-f]{8}) calls-2 START$[^]*^TNM: [0-9a-f]+ \1 calls-2 END$/m);
  assert.match(log('msg'), /probes put into \d+ loaded classes/);
  assert.match(symbols, /^[0-9a-f]+ j [0-9a-f]+ 0 [0-9a-f]+ Interpreter$/m);
});

test('CALSTATS stores the costs that USESTATS subtracts', () => {
  const options = 'metrics=raw_cycles,start,nopidx,appclasses';
  const first = profile(jdk, `${options},calstats=costs`, exact);
  const stored = first.log('costs');
  const [, inner] = /^ticks (\d+) \d+ \d+$/m.exec(stored);
  const second = profile(jdk, `${options},usestats=costs`, exact, first.cwd);
  const [, used] = /a thousand calls cost (\d+) in the method/.exec(second.log('log-rt.1'));
  assert.ok(Math.abs(used - inner) <= 1);
  assert.equal(second.log('costs'), stored);
  assert.match(attempt('metrics=ptt_cycles:usec,usestats=costs', first.cwd).stderr, /lacks the cost/);
});

test('a playback writes what the live run did, and report reads the trace', () => {
  const args = ['ExactCalls', '1000'];
  const options = 'metrics=ptt_cycles,start,nopidx,classmethods=ExactCalls*';
  const live = profile(jdk, `${options},record,trees,gencalib,recbufsize=s,recbufnocache`, args);
  assertExactCounts(live, live.trees());
  const playBack = (more) => profile(jdk, `playback,nopidx${more}`, [], live.cwd).trees('log-rt.1p');
  assert.deepEqual(counts(playBack('')), counts(profile(jdk, `${options},idpnode`, args).trees()));
  assert.ok(live.log('log-rt.1p') === live.log('log-rt.1') && live.log('log-genp') === live.log('log-gen'));
  assertExactCounts(live, exported(join(live.cwd, 'log-trace')));

  const fib = 'ExactCalls.fib';
  const gen = live.log('log-gen');
  for (const arrow of '><')
    assert.equal(gen.split(` ${arrow} M:${fib}(I)I `).length - 1, total(live.trees(), fib));
  assert.match(gen, /^ {7}0 pidtid [0-9a-f]{8}_calls-0$/m);

  const middle = playBack(',tsnodes').find(({ name }) => name === 'ExactCalls.work').TS;
  const [before, after] = ['stop', 'start'].map((end) => total(playBack(`,${end}_time=${middle}`), fib));
  assert.ok(before > 0 && after > 0);
  assert.equal(before + after, total(live.trees(), fib));

  const warning = (range) => profile(jdk, `playback,nopidx,${range}`, [], live.cwd).stderr;
  assert.equal(warning(`start_time=${middle}`), '');
  for (const range of ['start_time=100000s', 'stop_time=1']) {
    const [, first, last] = /no calls in that range; it runs from .* cycle (\d+) to (\d+)/.exec(warning(range));
    assert.ok(Number(first) < middle && middle < Number(last));
  }
});

test('a trace of the first release still plays back', () => {
  const nodes = exported(inProject('tests/fixtures/calls.data'));
  assert.deepEqual(['fib', 'afterCatch', 'work'].map((name) => total(nodes, `ExactCalls.${name}`)), [1412, 4, 12]);
});

test('a full disk does the program no harm', () => {
  const cwd = newFolder();
  for (const name of ['log-trace', 'log-gen']) symlinkSync('/dev/full', join(cwd, name));
  const { stdout, stderr } = profile(jdk, 'record,generic,nometrics,appclasses,start,nopidx', exact, cwd);
  assert.equal(truths(stdout, 'calls').length, 13);
  assert.match(stderr, /No space left on device/);
});

test('rtdriver starts, flushes, resets and ends, and the probes go', async (t) => {
  const jvm = await startOnDemand(t, jdks[0], [agent('calltree,appclasses,nopidx')]);
  const send = (commands) => assert.equal(drive('--pid', `${jvm.child.pid}`, '-c', commands).status, 0);
  const steps = (number) => total(jvm.trees(`log-rt.${number}`), 'CallsOnDemand.step');
  const plain = await jvm.call(1);
  assert.match(drive('-c', 'flush').stderr, /nothing is being collected/);
  send('PING, Start');
  assert.ok(await jvm.call(10) > plain);
  send('flush,reset');
  assert.equal(await jvm.call(100), plain);
  send('start,fgc');
  await jvm.call(1000);
  send('end');
  assert.equal(await jvm.call(5), plain);
  assert.match(drive('-c', 'strat').stderr, /unknown command 'strat'/);
  send('start=1');
  while (await jvm.call(0) === plain) await sleep(50);
  await jvm.call(7);
  succeed([pinspect, 'rtdriver'], { env, input: 'ping\r\n\r\nshutdown\r\n' });
  assert.deepEqual(await jvm.closed, [0, null]);
  assert.deepEqual([1, 2, 3].map(steps), [10, 1010, 7]);
  assert.match(drive('-c', 'ping').stderr, /no JVM of yours/);
});

test('the port serves only those who know its secret', async (t) => {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  const jvm = await startOnDemand(t, jdk, [agent(`calltree,start,appclasses,nopidx,port=${port}`)]);
  const stranger = connect(port, '127.0.0.1').end('flush\nflush\n');
  assert.equal((await stranger.toArray()).join(''), 'error the secret is wrong\n');
  assert.deepEqual(jvm.files(), []);
  assert.equal(drive('-l', '-p', `${port}`, '-cx', 'true', '-c', 'flush', '0.1').status, 0);
  assert.deepEqual(jvm.files(), ['log-rt.1']);
});

test('record -e calls counts the application, or the methods named', () => {
  const file = join(newFolder(), 'calls.data');
  const record = (...options) =>
    succeed([pinspect, 'record', '-o', file, ...options, '--', ...java(jdk, ...exact)], { env });
  assertExactCounts(record('-e', 'cpu,calls'), exported(file, '-e', 'calls'));
  assert.deepEqual(new Set(exported(file, '--metric', 'calls').map(({ name }) => /^ExactCalls|.*/.exec(name)[0])),
    new Set(['ExactCalls']));
  assert.ok(total(exported(file, '-e', 'calls', '--metric', 'ns'), 'ExactCalls.work') > 1e6);
  record('-e', 'calls', '--counts-only', '--methods', 'ExactCalls.work+java.lang.Thread.start');
  assert.deepEqual([...new Set(exported(file).map(({ name }) => name))].sort(), ['ExactCalls.work', 'java.lang.Thread.start']);
  assert.match(run([pinspect, 'report', '--metric', 'ns', file]).stderr, /it has calls only/);
});

for (const each of jdks) {
  test(`record -p attaches, and leaves no probes even if it is killed [${each.name}]`, async (t) => {
    const jvm = await startOnDemand(t, each, []);
    const plain = await jvm.call(1);
    const file = join(jvm.cwd, 'calls.data');
    const methods = `CallsOnDemand+${native}`;
    for (const [signal, calls] of [['SIGKILL', 5], ['SIGINT', 123]]) {
      const recorder = spawn(pinspect, ['record', '-e', 'calls', '--methods', methods, '-o', file, '-p', `${jvm.child.pid}`], { env, stdio: 'ignore' });
      const closed = once(recorder, 'close');
      while (await jvm.call(0) === plain) {
        assert.equal(recorder.exitCode, null);
        await sleep(20);
      }
      await jvm.call(calls);
      recorder.kill(signal);
      await closed;
      while (await jvm.call(0) !== plain) await sleep(20);
    }
    assert.equal(total(exported(file), 'CallsOnDemand.step'), 123);
    assert.ok(total(exported(file), native) > 0);
    assert.ok(!existsSync(join(jvm.cwd, `log-rt.1_${jvm.child.pid}`)));
  });
}
