// The trace facility's system majors, always narrowed to a cgroup of the test's own.
import assert from 'node:assert/strict';
import { constants } from 'node:os';
import { test } from 'node:test';
import { Facility, jsonLines, recordsOf } from '../support/facility.js';
import { java, jdks, needsKernel, needsPerf, pinspect, program } from '../support/harness.js';
import { assertNear, Profile, truthOf } from '../support/profile.js';
import {
  asNobody, needsCgroup, needsRoot, publicFolder, until, whileRunning, withCgroup,
} from '../support/running.js';

const calls = (scenario) => [program('trace_calls'), scenario];
const profileOf = (file, interval) => Object.assign(new Profile({ interval }), { file });

const recordTypes = {
  'exception': 'page_fault', 'interrupt': 'interrupt', 'syscall': 'syscall',
  'tprof': 'sample', 'dispatch': 'context_switch', 'module-map': 'mapping',
};

function testInScope(name, body) {
  test(name, { ...needsKernel, ...needsCgroup, ...needsRoot }, () =>
    withCgroup(async ({ folder, enter }) => {
      const facility = new Facility(folder);
      try {
        await body(facility, enter);
      } finally {
        facility.run([pinspect, 'swtrace', 'free']);
      }
    }));
}

/** On a busy machine the recorder may lose samples, but then it has counted them. */
function assertTimes(profile, truth) {
  const { lost } = profile.info().events.find(({ name }) => name === 'cpu');
  for (const [frame, ms] of truth)
    assertNear(profile.total(frame), ms, ms / 4 + lost * profile.interval, `ms in ${frame}`);
}

/** Holds the records against what `trace_calls work` does between its hooks. */
function assertWork(facility, file, stdout) {
  const [, start, pageSize, pid] = /^pages (\d+) (\d+) (\d+)$/m.exec(stdout).map(Number);
  const all = jsonLines(facility.succeed([pinspect, 'dump', '--json', file]).stdout)
    .filter((record) => record.pid === pid);
  const hooks = all.filter(({ type }) => type === 'hook');
  const after = (minor, wanted) => all.filter(({ type, time_ns: ns }) =>
    type === wanted && ns > hooks[minor - 1].time_ns && ns < hooks[minor].time_ns);

  const pages = after(3, 'page_fault').map(({ address }) => (address - start) / pageSize);
  assert.deepEqual(pages.filter((page) => page >= 0 && page < 300), [...Array(300).keys()]);
  assert.deepEqual(after(3, 'mapping').map(({ path }) => path), ['//anon']);
  assert.ok(all.some(({ path }) => path === program('trace_calls')));
  // A sleep may be over before the thread has left its CPU.
  assertNear(after(4, 'context_switch').filter(({ state }) => state === 'sleeping').length, 20, 4,
    'sleeps');
  assert.ok(after(2, 'interrupt').length > 0);

  const own = after(5, 'syscall').filter(({ name }) => ['getsid', 'fchdir'].includes(name));
  assert.deepEqual(own.map(({ name }) => name), Array(500).fill(['getsid', 'fchdir']).flat());
  for (const [i, expected] of [0, constants.errno.EBADF].entries()) {
    const returns = after(5, 'syscall_return').filter(({ number }) => number === own[i].number);
    assert.deepEqual(returns.map(({ error }) => error), Array(500).fill(expected));
  }
  const report = facility.succeed([pinspect, 'report', '-e', 'syscalls', '-n', '0', file]).stdout;
  assert.match(report, / 500 {2}fchdir\n[^]* 500 {2}fchdir: 500 EBADF\n/);
  assert.match(report, /^ +[\d.]+ ms +[\d.]+ ms(?: +[\d.]+ ms){2} +0 {2}clock_nanosleep$/m);
}

for (const mode of ['stop', 'stream']) {
  testInScope(`all of them record what a program did, and nothing outside the scope [${mode}]`,
    (facility, enter) => {
      facility.do(`init -t ${mode}`, 'enable', 'setrate 250', 'on');
      assert.deepEqual(facility.info().system_majors.filter(({ works }) => !works), []);
      facility.succeed(calls('spin'));
      const { stdout } = facility.succeed([...enter, ...calls('work')]);
      const profile = profileOf(facility.do('off').save(), 4);

      assertWork(facility, profile.file, stdout);
      assertTimes(profile, truthOf(stdout));
      profile.assertCalledThrough('_start', 'main', 'second');
      assert.match(profile.read('report', '--view', 'tprof'), /^ +SYM +\d+ +[\d.]+ +second$/m);
      assert.equal(profile.info().processes, 1);
      assert.equal(profile.info().complete, true);
    });
}

test('record has the same events', { ...needsKernel, ...needsRoot }, () => {
  const facility = new Facility();
  const { stdout } = facility.succeed([pinspect, 'record', '-e',
    'hooks,sched,syscalls,page-fault-log,mappings', '--', ...calls('work')]);
  assertWork(facility, facility.path('pinspect.data'), stdout);
});

test('record refuses them without perf_event', needsPerf, () => {
  const { status, stderr } = new Facility()
    .run([program('without_perf'), pinspect, 'record', '-e', 'cpu,page-fault-log', '--', 'true']);
  assert.equal(status, 1);
  assert.match(stderr, /perf_event/);
});

testInScope('each gives its own records only, and none while suspended', (facility, enter) =>
  whileRunning([...enter, ...calls('idle')], () => {
    function seen() {
      const { stdout } = facility.succeed([pinspect, 'dump', '--json', facility.save()]);
      return Object.values(recordTypes).filter((type) => stdout.includes(`{"type":"${type}"`));
    }
    const stir = () => facility.succeed([...enter, ...calls('spin')]);

    for (const [major, type] of Object.entries(recordTypes)) {
      facility.do('init', 'setrate 1000', `enable ${major}`, 'on');
      stir();
      assert.deepEqual(seen(), [type]);
      facility.do('free');
    }
    facility.do('init', 'enable', 'on', 'suspend', 'discard');
    stir();
    assert.deepEqual(seen(), []);
    facility.do('resume');
    stir();
    assert.deepEqual(seen(), Object.values(recordTypes));
    facility.do('free');
  }));

testInScope('module maps begin with those of a process that rests', (facility, enter) =>
  whileRunning([...enter, ...calls('idle')], () => {
    const paths = recordsOf(facility.do('init', 'enable module-map', 'on', 'off').save(), 'mapping')
      .map(({ path }) => path);
    assert.equal(paths.filter((path) => path.endsWith('/libc.so.6')).length, 1);
  }));

testInScope('TPROF follows a change of the rate, and samples by an event', (facility, enter) => {
  const work = () => truthOf(facility.succeed([...enter, ...calls('work')]).stdout);
  facility.do('init', 'enable tprof', 'on');
  for (const [interval, ...commands] of [[10], [4, 'setrate 250', 'discard']]) {
    facility.do(...commands);
    const truth = work();
    assertTimes(profileOf(facility.save(), interval), truth.slice(1));
  }
  const notes = () => profileOf(facility.save()).info().notes.join();
  assert.doesNotMatch(notes(), /interval changed/);
  facility.do('setrate 1000');
  assert.match(notes(), /interval changed/);
  facility.do('event page-faults -c 10', 'discard');
  work();
  assertNear(profileOf(facility.save(), 10).total('touch_pages'), 300, 40, 'page faults');
});

testInScope('TPROF annotates compiled Java, also from several periods', (facility, enter) => {
  facility.do('init', 'enable tprof', 'setrate 2000', 'on');
  facility.succeed([...enter, program('jit')]);
  facility.do('off', 'on');
  facility.succeed([...enter, ...java(jdks.at(-1), '-Xbatch', 'CpuSplit', '1')]);
  const profile = profileOf(facility.do('off').save());
  const numbers = profile.records('code').map(({ number }) => number);
  assert.equal(new Set(numbers).size, numbers.length);
  assert.match(profile.read('report', '--view', 'annotate', 'CpuSplit.middle'),
    /[0-9a-f]{8} +\w+ r\w+, .*CpuSplit\.\w+:\d+/);
});

for (const [mode, fate] of [['stop', 'dropped'], ['wrap', 'overwritten']]) {
  testInScope(`their records stay within the size, and the rest is counted [${mode}]`, (facility, enter) => {
    facility.do(`init -s 4K -t ${mode}`, 'enable syscall');
    // Each period is a job of its own, and may be over before its first flush.
    let made = 0;
    for (let periods = 0; !facility.info()[`system_${fate}`]; periods++) {
      assert.ok(periods < 10);
      made += 2 * Number(facility.do('on').succeed([...enter, ...calls('burst')]).stdout);
      facility.do('off');
    }
    const profile = profileOf(facility.save());
    const missing = facility.info()[`system_${fate}`];
    assert.match(profile.info().notes.join(), new RegExp(` ${missing} records were ${fate}`));

    const report = profile.read('report', '-e', 'syscalls', '--threads');
    assert.match(report, /lseek {2}\[trace_calls tid/);
    const kept = 2 * /([\d,]+) +in all/.exec(report)[1].replaceAll(',', '');
    const { lost } = profile.info().events.find(({ name }) => name === 'syscalls');
    // The rest are the calls with which the programs start.
    assertNear(kept + lost + missing, made, made / 50, 'entries and returns');
  });
}

testInScope('they wrap while one job runs, and keep their names', (facility, enter) =>
  whileRunning([...enter, ...calls('calls')], async () => {
    facility.do('init -s 4K -t wrap', 'enable syscall', 'on');
    await until(() => facility.info().system_overwritten, 'the buffer wraps');
    assert.match(profileOf(facility.do('off').save()).read('report', '-e', 'syscalls', '--threads'),
      /read {2}\[trace_calls tid/);
  }));

testInScope('without root, each major works or info says why not', (facility, enter) => {
  facility.cwd = publicFolder('trace_calls');
  Object.assign(facility.env,
    { PINSPECT_DIR: facility.path('run'), LD_LIBRARY_PATH: facility.path('lib') });
  // Without root, a process is traced from its start only if its parent is.
  const { stdout } = facility.succeed([...enter, ...asNobody, 'sh', '-ec', `
    trace() { bin/pinspect swtrace "$@"; }
    trace init; trap 'trace free' EXIT
    trace enable; trace on; ./trace_calls work >/dev/null; trace off; trace get; trace info --json`]);
  const dump = facility.succeed([pinspect, 'dump', '--json', 'swtrace.nrm2']).stdout;
  for (const { major, name, works } of JSON.parse(stdout).system_majors) {
    assert.equal(dump.includes(`{"type":"${recordTypes[name]}"`), works, name);
    assert.equal(dump.includes(`Major ${major} was not traced`), !works, name);
  }
});
