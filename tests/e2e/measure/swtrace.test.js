// `pinspect swtrace` and `record -e hooks`, with hooks from other processes.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Facility, recordsOf } from '../support/facility.js';
import { needsPerf, pinspect, program, testEngines } from '../support/harness.js';
import { asNobody, needsRoot, publicFolder, until, whileRunning } from '../support/running.js';

const calls = (scenario) => [program('trace_calls'), scenario];
const swtrace = (facility, ...args) => facility.run([pinspect, 'swtrace', ...args]);

for (const mode of ['stop', 'wrap', 'stream']) {
  test(`one process turns it on, others write, and a later one saves [${mode}]`, () => {
    const facility = new Facility().do(`init -t ${mode}`, 'enable 200,0xC9', 'on');
    for (const command of ['suspend', 'resume', 'off']) {
      facility.succeed(calls('few'));
      facility.do(command);
    }
    facility.succeed(calls('few'));
    const file = facility.save();
    facility.do('free');

    const once = [[200, -1, 0], [200, -1, 1], [200, -1, 2], [201, 7, '0001feff']];
    const hooks = recordsOf(file, 'hook');
    assert.deepEqual(hooks.map(({ major, minor, value, data }) => [major, minor, data ?? value]),
      [...once, ...once]);
    assert.equal(new Set(hooks.map(({ tid }) => tid)).size, 4);
    assert.equal(JSON.parse(facility.succeed([pinspect, 'info', '--json', file]).stdout).complete,
      true);
    assert.deepEqual(fs.readdirSync(facility.dir), ['swtrace1.control']);
  });
}

test('report counts hooks by their codes, and filters them', () => {
  const facility = new Facility().do('init', 'enable 200 201', 'on');
  facility.succeed(calls('few'));
  const file = facility.save();
  const table = (...options) =>
    facility.succeed([pinspect, 'report', ...options, file]).stdout.split('\n\n')[1]
      .replace(/ +/g, ' ').replace(/id=\d+/g, 'id=N');

  assert.equal(table(), ' Share Count Kind\n 75.00% 3 major 200, minor -1\n' +
    ' 25.00% 1 major 201, minor 7\n 4 in all\n');
  assert.equal(table('-e', 'hooks', '--threads', '--thread', 'a*'),
    ' Share Count Kind\n100.00% 1 major 201, minor 7 [a\\x1b[2Jb tid=N]\n');
  assert.match(table('--processes', '-n', '1'), /minor -1 \[trace_calls pid=N\]\n \.\.\. 1 more/);
  assert.equal(table('--from', '1h'), 'No hooks: the filters match none.\n');
});

test('after an exec, hooks have the name of the new program', () => {
  const facility = new Facility().do('init', 'enable 200', 'on');
  facility.succeed(calls('replace'));
  assert.deepEqual(recordsOf(facility.save(), 'process').map(({ name }) => name),
    ['trace_calls', 'successor']);
});

test('info shows what the commands have set', () => {
  const facility = new Facility();
  assert.equal(facility.info().state, 'uninitialized');
  facility.do('INIT -s 1 --mode WRAP', 'enable', 'disable 2,3,4,5,tprof,Dispatch,module_map',
    'setrate 250', 'on', 'suspend');
  const { state, mode, enabled, tprof_interval: interval, system_majors: majors } = facility.info();
  assert.deepEqual([state, mode, enabled.length, interval], ['suspended', 'wrap', 254 - 7, 4e6]);
  assert.deepEqual(majors.map(({ major }) => major), [3, 4, 5, 16, 18, 25]);
  assert.match(swtrace(facility, 'info').stdout, /^Enabled +6-15 17 19-24 26-255$/m);
});

test('wrong commands are refused, and change nothing', () => {
  const facility = new Facility();
  for (const command of ['on', 'off', 'suspend', 'resume', 'discard', 'enable', 'get', 'free']) {
    const { status, stderr } = swtrace(facility, command);
    assert.equal(status, 1);
    assert.match(stderr, /not initialised; run `pinspect swtrace init`/);
  }
  const before = facility.do('init').info();
  for (const [line, status, message] of [
    ['suspend', 1, /tracing is not on/],
    ['get missing/file', 1, /cannot write missing\/file: No such file/],
    ['enable 200 256', 2, /'256' is not a major code/],
    ['enable 1', 2, /'1' is not a major code/],
    ['enable -m cpu-time tprof', 2, /carries no metrics/],
    ['enable -m heat 200', 2, /unknown metric 'heat'/],
    ['setrate 10001', 2, /not from 1 to 10000/],
    ['setrate', 2, /needs a value/],
    ['event heat', 2, /unknown event 'heat'/],
    ['init -f file', 2, /only a stream has a file/],
    ['init -s big', 2, /not a size/],
    ['on -s 1', 2, /takes no --size/],
    ['start', 2, /unknown command/],
  ]) {
    const result = swtrace(facility, ...line.split(' '));
    assert.equal(result.status, status, line);
    assert.match(result.stderr, message);
  }
  assert.deepEqual(facility.info(), before);
});

test('a hook carries its thread\'s metrics', () => {
  const facility =
    new Facility().do('init', 'enable -m cpu-time,page-faults,switches 200', 'on');
  facility.succeed(calls('work'));
  const hooks = recordsOf(facility.save(), 'hook');
  const growth = (minor, metric) => hooks[minor][metric] - hooks[minor - 1][metric];
  assert.ok(growth(2, 'cpu_ns') >= 200e6 && growth(2, 'cpu_ns') < 250e6);
  assert.ok(growth(3, 'page_faults') >= 300 && growth(3, 'page_faults') < 320);
  assert.ok(growth(4, 'switches') >= 16);
});

test('another user can neither read nor control it', needsRoot, () => {
  const cwd = publicFolder('trace_calls');
  const facility = new Facility();
  const dir = join(cwd, 'run');
  Object.assign(facility.env, { PINSPECT_DIR: dir, LD_LIBRARY_PATH: join(cwd, 'lib') });
  facility.do('init', 'enable 200', 'on');
  const other = (...command) => facility.run([...asNobody, ...command], { cwd });

  // The second is as if its owner had made the folder carelessly.
  for (const mode of [0o700, 0o755]) {
    fs.chmodSync(dir, mode);
    for (const command of ['off', 'get', 'info', 'init', 'free']) {
      const { status, stderr } = other('bin/pinspect', 'swtrace', command);
      assert.equal(status, 1);
      assert.match(stderr, /runtime folder/);
    }
    assert.equal(other('./trace_calls', 'try').stdout, 'permission denied\n');
    for (const name of fs.readdirSync(dir))
      assert.match(other('cat', join(dir, name)).stderr, /Permission denied/);
  }
  const { state, hooks } = facility.info();
  assert.deepEqual([state, hooks], ['on', 0]);

  fs.chownSync(dir, 65534, 65534);
  assert.match(swtrace(facility, 'off').stderr, /belongs to another user/);
});

test('a link is refused wherever it is planted, and its target is left alone', () => {
  for (const [link, ...lines] of [
    ['run/swtrace1.control', 'init'],
    ['swtrace.nrm2', 'init', 'get'],
    ['swtrace.nrm2', 'init -t stream'],
    ['run', 'init'],
  ]) {
    const facility = new Facility();
    const target = facility.path('target/file');
    fs.mkdirSync(facility.path('target'), 0o700);
    fs.writeFileSync(target, 'precious', { mode: 0o600 });
    if (link !== 'run') fs.mkdirSync(facility.dir, 0o700);
    fs.symlinkSync(link === 'run' ? facility.path('target') : target, facility.path(link));

    const { status, stderr } = swtrace(facility.do(...lines.slice(0, -1)), ...lines.at(-1).split(' '));
    assert.equal(status, 1);
    assert.match(stderr, /is a link/);
    assert.deepEqual(fs.readdirSync(facility.path('target')), ['file']);
    assert.equal(fs.readFileSync(target, 'utf8'), 'precious');
  }
});

test('a stream needs no perf_event, and info says why the system majors do', () => {
  const facility = new Facility();
  const refused = (...args) =>
    facility.succeed([program('without_perf'), pinspect, 'swtrace', ...args]).stdout;
  facility.do('init -t stream -f out', 'enable tprof 200 201');
  refused('on');
  facility.succeed(calls('few'));
  for (const { works, reason } of JSON.parse(refused('info', '--json')).system_majors) {
    assert.equal(works, false);
    assert.match(reason, /perf_event/);
  }
  facility.do('off');
  assert.equal(recordsOf(facility.path('out'), 'hook').length, 4);
  assert.match(recordsOf(facility.path('out'), 'note')[0].text, /Major 16 was not traced: .*perf_event/);
});

testEngines('record -e hooks,cpu puts hooks and samples on one clock', (engine) => {
  const facility = new Facility().do('init', 'enable 200', 'on');
  facility.succeed([pinspect, 'record', '-e', 'hooks,cpu', '--engine', engine, '--', ...calls('work')]);
  const file = facility.path('pinspect.data');
  const hooks = recordsOf(file, 'hook');
  assert.deepEqual(hooks.map(({ minor }) => minor), [1, 2, 3, 4, 5, 6]);

  const samples = recordsOf(file, 'sample');
  ['first', 'second'].forEach((frame, i) => {
    const times = samples
      .filter(({ frames }) => frames.some(({ name }) => name === frame)).map((s) => s.time_ns);
    assert.ok(times.length >= 5);
    assert.deepEqual(times.filter((ns) => ns < hooks[i].time_ns || ns > hooks[i + 1].time_ns), []);
  });
  assert.deepEqual(recordsOf(file, 'process').map(({ command }) => command), [calls('work').join(' ')]);
  // The user's own facility had no part in it.
  assert.equal(facility.info().hooks, 0);
  assert.deepEqual(fs.readdirSync(facility.dir).filter((name) => name.startsWith('record')), []);
});

test('under record, a program that controls tracing still does', () => {
  const facility = new Facility();
  facility.succeed([pinspect, 'record', '-e', 'hooks', '--', ...calls('control')]);
  assert.deepEqual(recordsOf(facility.path('pinspect.data'), 'hook').map(({ minor }) => minor), [2]);
});

test('the next record clears away the buffer of one that was killed', () => {
  const facility = new Facility();
  const record = (script) => facility.run([pinspect, 'record', '-e', 'hooks', '--', 'sh', '-c', script]);
  assert.equal(record('kill -9 $PPID').status, 137);
  assert.equal(fs.readdirSync(facility.dir).length, 1);
  assert.equal(record('true').status, 0);
  assert.deepEqual(fs.readdirSync(facility.dir), []);
});

test('record -p takes the hooks of a program that was running before the facility', needsPerf, () => {
  const facility = new Facility();
  const env = ['env', `PINSPECT_DIR=${facility.dir}`];
  return whileRunning([...env, ...calls('repeat')], ({ programPid }) => {
    const record = [pinspect, 'record', '-e', 'hooks', '-d', '0.5s', '-p', `${programPid}`];
    facility.succeed(record);
    const values = recordsOf(facility.path('pinspect.data'), 'hook').map(({ value }) => value);
    assert.ok(values.length > 1);
    assert.deepEqual(values, values.map((_, i) => values[0] + i));
    assert.match(facility.do('init').run(record).stderr, /the trace facility is in use/);
  });
});

test('a stream outlives a kill of its recorder', async () => {
  const facility = new Facility().do('init -t stream', 'enable 200 201', 'on');
  // It alone has this facility's folder open.
  const recorders = facility.run(['sh', '-c', 'find /proc/[0-9]*/fd/3 -maxdepth 0 -lname "$0"',
    fs.realpathSync(facility.dir)]).stdout.match(/(?<=^\/proc\/)\d+/gm);
  assert.equal(recorders.length, 1);
  process.kill(Number(recorders[0]), 'SIGKILL');
  await until(() => /killed/.test(facility.info().recorder_failure), 'info tells of the kill');

  facility.succeed(calls('few'));
  assert.equal(facility.do('on').info().recorder_failure, null);
  const file = facility.do('off').save();
  assert.equal(recordsOf(file, 'hook').length, 4);
  assert.match(recordsOf(file, 'note')[0].text, /stopped: it was killed/);
});
