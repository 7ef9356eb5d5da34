// What a program says through ITT arrives whole, and saying it does the program no harm.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Annotated, recordItt, runAlone } from '../support/annotated.js';
import { inProject, messages, newFolder, pinspect, program, run, succeed } from '../support/harness.js';

const abuse = (...args) => [program('itt_abuse'), ...args];
const always = { 'before main [abuse]': 1, 'shared name [abuse]': 1, 'after main [abuse]': 1 };

/** The lines of `dump` that the calls decide, without their times and threads. */
const said = (recording) => recording.read('dump').split('\n')
  .map((line) => line.split(' ').slice(2).join(' '))
  .filter((line) => !/^(session|event|process|usage|cost|note|end|thread name="itt_calls"|$)/.test(line));
const expected = readFileSync(inProject('tests/fixtures/itt.txt'), 'utf8').trimEnd().split('\n');

test('every call gives its record, under record and with the collector alone', () => {
  const recording = recordItt([program('itt_calls')], { options: ['-e', 'itt', '--itt-sync'] });
  assert.equal(recording.stdout, 'collected\n');
  assert.deepEqual(said(recording), expected);
  const { recordings } = runAlone([program('itt_calls')], { INTEL_ITTNOTIFY_GROUPS: ' ALL ' });
  assert.deepEqual(recordings.map(said), [expected]);
  assert.ok(recordings[0].info().complete);
});

test('a stored recording of every call still opens', () => {
  assert.deepEqual(said(new Annotated(inProject('tests/fixtures/itt.data'))), expected);
});

test('sync calls have to be asked for, and groups can be chosen', () => {
  assert.deepEqual(said(recordItt([program('itt_calls')])), expected.filter((line) => !line.startsWith('sync')));
  const env = { INTEL_ITTNOTIFY_GROUPS: 'counter;thread' };
  const chosen = recordItt([program('itt_calls')], { env });
  assert.deepEqual(said(chosen), expected.filter((line) => /^(counter|thread)/.test(line)));
});

test('without a collector, or with the calls compiled out, nothing happens', () => {
  const cwd = newFolder();
  for (const [name, library] of [['itt_calls', ''], ['itt_calls', '/no/such.so'], ['itt_calls_off', '']]) {
    const env = { ...process.env, INTEL_LIBITTNOTIFY64: library };
    assert.deepEqual(succeed([program(name)], { cwd, env }), { status: 0, stdout: 'not collected\n', stderr: '' });
  }
  succeed(abuse('nulls'), { cwd });
  succeed(abuse('plugin', program('libitt_plugin.so')), { cwd });
  assert.deepEqual(readdirSync(cwd), []);
});

test('formatted metadata reaches its overlapped task, and the state tells whether anything collects', () => {
  const recording = recordItt([program('itt_overlapped')]);
  assert.equal(recording.stdout, '4\n');
  const begun = JSON.parse(recording.read('export', '-f', 'chrome')).traceEvents.filter(({ ph }) => ph === 'b');
  assert.deepEqual(begun.map(({ name, args }) => [name, args.metadata['%s %d']]),
    [['first', 'request 1'], ['second', 'request 2']]);
  for (const [library, state] of [['', '2\n'], ['/no/such.so', '1\n']]) {
    const env = { ...process.env, INTEL_LIBITTNOTIFY64: library };
    assert.equal(succeed([program('itt_overlapped')], { env }).stdout, state);
  }
});

test('a clock domain lands within 10 µs, also after a reset, and so does a plain task', () => {
  const recording = recordItt([program('itt_clocks')]);
  const truths = recording.stdout.trimEnd().split('\n').map((line) => line.split(' ').map(Number));
  const [markers, begins] = [recording.records('marker'), recording.records('task_begin')];
  assert.equal(markers.length, 6);
  truths.forEach(([marked, before, after], i) => {
    assert.ok(Math.abs(markers[i].time_ns - marked) <= 10_000, `marker ${i}: ${markers[i].time_ns - marked} ns`);
    assert.ok(begins[i].time_ns >= before - 2000 && begins[i].time_ns <= after + 2000, `task ${i}`);
  });
});

test('the report gives exact times, markers and counters', () => {
  const report = recordItt([program('itt_calls')]).read('report');
  assert.match(report, /^ +1 +5 ms +3 ms +5 ms +5 ms +5 ms +\S+ \S+ {2}timed \[calls\]$/m);
  assert.match(report, /^ +1 +1 ms +1 ms .* timed overlap \[calls\] \(overlapped\)$/m);
  assert.match(report, /^ +2 .* by_function \[calls\]$/m);
  assert.match(report, /^ +1 {2}timed mark \[calls\]$/m);
  assert.match(report, /^ +2 +-7 +9 +9 +▁+█+ {2}early$/m);
  assert.match(report, /^ +2 +0\.5 +1\.5 +1\.5 .* real \[calls\]$/m);
  assert.doesNotMatch(report, /Unbalanced/);
});

test('chrome has tasks with their metadata, relations as flows, and counters', () => {
  const events = recordItt([program('itt_calls')], { options: ['-e', 'itt', '--itt-sync'] }).events();
  const named = (name, ph) => events.filter((event) => event.name === name && event.ph === ph);
  const [outer] = named('outer', 'X'), [inner] = named('inner', 'X'), [timed] = named('timed', 'X');
  assert.deepEqual(outer.args, {
    id: '0x0:2:0', parent: '0x0:1:0', metadata: { 'real': '0.25', 'text': '</script>"', '%d of %s': '3 of four' },
  });
  assert.deepEqual(inner.args, { metadata: { shorts: '-1,2' } });
  assert.ok(outer.ts <= inner.ts && inner.ts + inner.dur <= outer.ts + outer.dur);
  assert.equal(timed.dur, 5000);
  assert.deepEqual(named('plain', 'C').map(({ args }) => args.counting), [1, 11, 10, 6]);
  assert.equal(named('first', 'b')[0].id, named('first', 'e')[0].id);
  assert.equal(named('lock', 'b').length, 3);
  assert.equal(named('mark', 'i')[0].s, 'p');
  assert.ok(named('thread_name', 'M').some(({ args }) => args.name === 'a name that is too long for the kernel'));

  const sliceAt = ({ tid, ts }) => events.find((event) => event.ph === 'X' && event.tid === tid && event.ts === ts).name;
  const flows = events.filter(({ ph }) => ph === 's').map((start) =>
    `${sliceAt(start)} ${start.name} ${sliceAt(events.find(({ ph, id }) => ph === 'f' && id === start.id))}`);
  assert.deepEqual(flows, [
    'group parent_of outer', 'inner predecessor_to by_function', 'outer needed_by by_function',
    'timed parent_of by_function', 'timed continued_by timed overlap', 'by_function sibling_of timed overlap',
  ]);
});

test('chrome spells counters so that Perfetto\'s parser, which counts digits in 64 bits, can read them', () => {
  const text = recordItt(abuse('extremes')).read('export', '-f', 'chrome');
  const values = [...text.matchAll(/"value":([^}]*)/g)].map(([, value]) => value);
  assert.deepEqual(values.map(Number), [2 ** 64, 0.00012345678901234567, -2.5]);
  for (const value of values) assert.doesNotMatch(value, /\d{19}/);
});

test('chrome has each hook, and the state between two context switches', () => {
  const trace = new Annotated(inProject('tests/fixtures/trace.data'));
  const events = trace.events(), start = trace.records('session')[0].time_ns;
  const at = ({ time_ns }) => (time_ns - start) / 1000;
  assert.deepEqual(events.filter(({ name }) => name.startsWith('hook ')).map(({ ts, tid }) => [ts, tid]),
    trace.records('hook').map((hook) => [at(hook), hook.tid]));
  const [first, second] = trace.records('context_switch');
  const slice = events.find(({ cat }) => cat === 'sched');
  assert.deepEqual([slice.name, slice.ts, slice.dur], [first.state, at(first), (second.time_ns - first.time_ns) / 1000]);
});

test('a program runs on when its recording has ended', () => {
  const recording = recordItt([program('itt_pairs'), '3000000', '5000000'], { options: ['-e', 'itt', '-d', '200ms'] });
  assert.match(recording.stdout, /pairs a second/);
  assert.ok(recording.info().complete);
});

const ways = {
  nulls: { '[unnamed] [abuse]': 2, '[unnamed]': 1 },
  deep: { 'deep [abuse]': 100_000 },
  threads: { 'on a thread [abuse]': 50_000 },
  daemon: { 'after closing [abuse]': 1 },
  plugin: {
    'loading [plugin é€😀]': 1, 'shared name [plugin é€😀]': 1, 'unloading [plugin é€😀]': 1,
  },
};
for (const [way, counts] of Object.entries(ways)) {
  test(`misuse does no harm: ${way}`, () => {
    const command = abuse(way, program('libitt_plugin.so'));
    const recorded = recordItt(command, { options: ['-e', 'itt', '--itt-sync'] }), alone = runAlone(command);
    for (const [{ stdout, cwd }, recording] of [[recorded, recorded], [alone, alone.recordings[0]]]) {
      assert.equal(stdout, 'errno kept\n');
      assert.deepEqual(recording.counts(), { ...always, ...counts });
      assert.ok(recording.info().complete);
      if (way === 'daemon') assert.equal(statSync(join(cwd, 'own file')).size, 0);
      if (way === 'threads') assert.match(recording.read('report'), /^ +50,000 +1 +50,000 +50,000 .* shared$/m);
      if (way === 'plugin') {
        assert.deepEqual(recording.records('counter').map(({ domain, value }) => [domain, value]), [['€', 5], ['€', 6]]);
        assert.equal(recording.records('metadata')[0].value, 'état');
        assert.equal(recording.records('thread').at(-1).name, 'wide é');
      }
    }
  });
}

test('unbalanced calls are counted', () => {
  const recording = recordItt(abuse('unbalanced'));
  assert.deepEqual(recording.counts(), { ...always, 'balanced [abuse]': 1, 'left open [abuse], and 1 without an end': 0 });
  assert.match(recording.read('report'), /^Unbalanced: 4 ended without a begin, 1 never ended\.$/m);
});

test('children and later programs go into the one file, or alone into their own', () => {
  for (const options of [['-e', 'itt'], ['-e', 'itt,cpu'], ['-e', 'itt', '--engine', 'timer']]) {
    const forks = recordItt(abuse('forks'), { options });
    assert.deepEqual(forks.counts(),
      { ...always, 'after main [abuse]': 4, 'in a child [abuse]': 3, 'around the forks [abuse]': 1 });
    assert.doesNotMatch(forks.read('report', '-e', 'itt'), /Unbalanced/);
    assert.deepEqual(recordItt(abuse('exec'), { options }).counts(),
      { ...always, 'before main [abuse]': 2, 'shared name [abuse]': 2, 'deep [abuse]': 100_000 });
  }
  assert.deepEqual(runAlone(abuse('forks')).recordings.map((recording) => recording.counts()['in a child [abuse]'] ?? 0).sort(),
    [0, 1, 1, 1]);
});

test('the program\'s own fork handlers may make calls', () => {
  const recording = recordItt(abuse('handlers'));
  assert.deepEqual(recording.counts(), {
    ...always, 'after main [abuse]': 4, 'in a child [abuse]': 3, 'around the forks [abuse]': 1,
    'forking [abuse]': 6, 'in the child\'s handler [abuse]': 3, 'after the forks [abuse]': 1,
  });
  assert.equal(new Set(recording.records('task_begin').filter(({ name }) => name === 'forking').map(({ pid }) => pid)).size, 4);
  assert.deepEqual(runAlone(abuse('handlers')).recordings.map((alone) => alone.counts()['forking [abuse]']).sort(), [1, 1, 1, 3]);
});

test('a program that is killed loses nothing', () => {
  const recording = recordItt(abuse('crash'), { mayFail: true });
  assert.equal(recording.status, 128 + 9);
  assert.deepEqual(recording.counts(), { 'before main [abuse]': 1, 'shared name [abuse]': 1 });
});

test('a full journal drops and counts, and pairs what is left correctly', () => {
  const recording = recordItt(abuse('flood'));
  const { 'flood [abuse]': kept, ...others } = recording.counts();
  assert.deepEqual(others, {
    ...always, 'around the flood [abuse]': 1, 'after the flood [abuse]': 1, 'end lost [abuse], and 1 without an end': 0,
  });
  assert.equal(2 * kept + recording.info().lost, 5_000_001);
});

test('the collector alone lets a program end with pthread_exit, and says when it cannot write', () => {
  assert.equal(runAlone(abuse('pthread_exit')).stdout, 'errno kept\n');
  const { stdout, stderr } = runAlone(abuse('deep'), { PINSPECT_ITT_DIR: '/no/such' });
  assert.equal(stdout, 'errno kept\n');
  assert.match(stderr, /^pinspect: ITT recording stopped: \/no\/such\/pinspect\.\d+\.data: No such file or directory\n$/);
});

test('wrong uses are refused with their cause', () => {
  const file = inProject('tests/fixtures/itt.data');
  for (const [args, status, cause] of [
    [['record', '--itt-sync', '--', 'true'], 2, /--itt-sync needs -e itt/],
    [['report', '--slower-than', 'p100', file], 2, /not a percentile/],
    [['report', '--slower-than', '50', file], 2, /--slower-than: .*unit/],
    [['report', '--task', 'absent', file], 1, /has no task 'absent'; it has inner, outer/],
    [['report', '--task', 'x', inProject('tests/fixtures/version1.data')], 1, /record with --trace, -e auto or -e itt,cpu,wall/],
    [['export', '-f', 'chrome', '--lines', file], 1, /chrome has no samples/],
  ]) {
    const result = run([pinspect, ...args]);
    assert.equal(result.status, status, args.join(' '));
    assert.match(messages(result.stderr)[0], cause);
  }
});
