// The effects of those of JProf's options that no test of a larger feature shows.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { java, jdks, newFolder, run, succeed } from '../support/harness.js';
import { agent, assertExactCounts, env, profile, startOnDemand, total } from '../support/jprof.js';
import { assertNear, sum } from '../support/profile.js';

const jdk = jdks.at(-1);
const exact = ['ExactCalls', '20'];
const calls = (options, cwd) => profile(jdk, `start,nopidx,appclasses,${options}`, exact, cwd);

test('RECBUFSIZE sets the memory that the buffer takes', async (t) => {
  async function megabytesWith(option) {
    const { child } = await startOnDemand(t, jdk,
      ['-Xint', '-XX:+UseSerialGC', '-Xmx32m', agent(`record,nometrics,start,appclasses${option}`)]);
    return Number(/^VmData:\s+(\d+)/m.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) / 1024;
  }
  const usual = await megabytesWith('');
  for (const [size, megabytes] of [['s', 1], ['L', 100], ['X', 1000], ['37', 37]])
    assertNear(await megabytesWith(`,recbufsize=${size}`) - usual, megabytes - 10, 4, size);
});

test('RECBUFNOCACHE fills the buffer with stores that bypass the cache', () => {
  const debug = (option) => run(['gdb', '-nx', '-batch', '-iex', 'set auto-solib-add off', ...[
    'handle SIGSEGV nostop noprint', 'catch load libjprof', 'run', 'sharedlibrary libjprof',
    'break copy_uncached', 'continue', 'disassemble',
  ].flatMap((command) => ['-ex', command]), '--args',
  ...java(jdk, agent(`record,nometrics,start,appclasses${option}`), ...exact)], { cwd: newFolder(), env }).stdout;
  assert.match(debug(',recbufnocache'), /hit Breakpoint 2[^]*\b(movnti|stnp)\b/);
  assert.match(debug(''), /^Breakpoint 2 at [^]*exited normally/m);
});

test('each log of TPROF can be had alone', () => {
  const withOnly = (option) => profile(jdk, `nopidx,${option}`, exact);
  const bytes = /^[0-9a-f]{64}$/m;
  const [names, code] = ['jita2n', 'jinsts'].map(withOnly);
  assert.deepEqual([names, code, withOnly('threadinfo'), withOnly('itrace')].map(({ files }) => files()),
    [['log-jita2n'], ['log-jita2n'], ['log-jtnm'], ['log-jita2n', 'log-jtnm']]);
  assert.match(names.log('log-jita2n'), / Interpreter$/m);
  assert.doesNotMatch(names.log('log-jita2n'), bytes);
  assert.match(code.log('log-jita2n'), bytes);
});

test('CALLTRACE writes each call, and CALLTRACECALIB takes the probes out of the same trace', () => {
  const live = calls('calltrace,record,metrics=raw_cycles');
  const cyclesOf = (log) => sum(log.match(/^ *\d+(?= [<>] )/gm).map(Number));
  assert.deepEqual(live.files(), ['log-gen', 'log-trace']);
  assert.equal(live.log('log-gen').match(/ > M:ExactCalls\.run\(/g).length, 4);
  const played = profile(jdk, 'playback,nopidx,calltracecalib', [], live.cwd);
  assert.ok(cyclesOf(played.log('log-genp')) < cyclesOf(live.log('log-gen')));
});

test('CONFIG, ALLMETRICS, DELTAS, HR and PIDX shape log-rt', () => {
  const cwd = newFolder();
  writeFileSync(join(cwd, 'my.conf'), '# all of them\r\nAllMetrics\r\ndeltas, HumanReadable\r\npidx\r\n');
  const result = profile(jdk, 'start,appclasses,config=my.conf', exact, cwd);
  const name = result.files().find((file) => /^log-rt\.1_\d+$/.test(file));
  assertExactCounts(result, result.trees(name));
  assert.match(result.log(name), /PTT_CYCLES +DELTA_PTT_CYCLES +RAW_CYCLES +DELTA_RAW_CYCLES +LAT_CYCLES +(CPI +)?NAME$/m);
  assert.match(result.log(name), /^ {3}1 +\d.*\d {2}M:ExactCalls\.run/m);
  assert.match(calls('calltree').log('log-rt.1'), /^LV CALLS CEE NAME$[^]*^1 1 \d+ M:ExactCalls\.run/m);
});

test('the suffixes of a metric scale it', () => {
  const nodes = calls('metrics=raw_cycles+raw_cycles:2+raw_cycles:nsec+raw_cycles:usec+raw_cycles:msec+raw_cycles:sec').trees();
  const of = (suffix) => total(nodes, 'ExactCalls.main', `RAW_CYCLES${suffix}`);
  assert.ok(of(':USEC') > 0);
  for (const [coarse, fine, ratio] of [[':2', '', 100], [':USEC', ':NSEC', 1e3], [':MSEC', ':NSEC', 1e6], [':SEC', ':NSEC', 1e9]])
    assertNear(of(coarse), of(fine) / ratio, 1, coarse);
});

test('HELP lists the common options only', () => {
  const { stdout } = succeed(java(jdk, agent('help'), ...exact), { env });
  assert.match(stdout, /CALLTREE[^]*JPROF EXITING\n$/);
  assert.doesNotMatch(stdout, /RECBUFNOCACHE|truth/);
});
