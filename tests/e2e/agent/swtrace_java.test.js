// com.ibm.perfutil.Trace does what its specification says.
import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Facility, jar, javaWithApi, jsonLines, recordsOf } from '../support/facility.js';
import { allJdks, inProject, pinspect, program } from '../support/harness.js';

const [NOT_INITIALIZED, NOT_ON, BUSY] = [2, 3, 4];
const [NOT_ENABLED, NOMM, MM] = [0, 1, -1];

const traces = (state) => state === 'on' || state === 'suspended';
const hook = (minor) => (state) => (state === 'on' ? { minors: [1, minor] } : {});
const needsOn = (to) => (state) => (traces(state) ? { state: to } : { result: NOT_ON });

/** What a call changes once the facility is initialised, or gives other than 0. */
const effects = {
  // "Allocates trace buffers and initializes the trace facility so it's ready to begin tracing."
  Init: (state) =>
    (traces(state) ? { result: BUSY } : { majors: [NOT_ENABLED, NOT_ENABLED], minors: [] }),
  // "Terminated and no longer usable."
  Terminate: () => ({ state: 'absent' }),
  // "Discards the contents of the trace buffers. The state of the trace facility is not changed."
  Discard: () => ({ minors: [] }),
  Enable: () => ({ majors: [NOMM, NOMM] }),
  EnableMetrics: () => ({ majors: [NOMM, MM] }),
  Disable: () => ({ majors: [NOT_ENABLED, NOT_ENABLED] }),
  DisableAll: () => ({ majors: [NOT_ENABLED, NOT_ENABLED] }),
  // "Tracing will be started if trace is currently off."
  On: (state) => (state === 'off' ? { state: 'on' } : {}),
  // "Tracing will be stopped if trace is currently on."
  Off: () => ({ state: 'off' }),
  // "Tracing needs to be on."
  Suspend: needsOn('suspended'),
  Resume: needsOn('on'),
  IsOn: (state) => ({ result: traces(state) }),
  // "FALSE: Tracing is not active (it is paused or off)."
  IsActive: (state) => ({ result: state === 'on' }),
  QueryMajor: () => ({ result: NOMM }),
  SetProfilerRate: () => ({}),
  // "Written to file swtrace.nrm2 in the current directory."
  WriteBufferToFile: () => ({ wrote: true }),
  // "Suspend means to stop writing trace hooks."
  HookInt: hook(2),
  HookBuf: hook(3),
  // "The hook is written only if the designated major code is enabled."
  HookIntDisabled: () => ({}),
  HookBufDisabled: () => ({}),
};

const beforeInit = {
  Init: { state: 'off', majors: [NOT_ENABLED, NOT_ENABLED], minors: [] },
  IsOn: { result: false },
  IsActive: { result: false },
  QueryMajor: { result: NOT_ENABLED },
};

function expected(before, call) {
  const { state, result, majors, minors, wrote } = {
    state: before, result: 0, majors: [NOMM, NOT_ENABLED], minors: [1], wrote: false,
    ...(before === 'absent'
      ? beforeInit[call] ?? { result: NOT_INITIALIZED }
      : effects[call](before)),
  };
  const saved = state !== 'absent';
  return {
    state: before, call, result, on: traces(state), active: state === 'on', wrote, saved,
    majors: saved ? majors : [NOT_ENABLED, NOT_ENABLED], minors: saved ? minors : [],
  };
}

for (const jdk of new Set([allJdks[0], allJdks.at(-1)])) {
  test(`each method in each state [${jdk.name}]`, () => {
    const facility = new Facility();
    const { stdout } = facility.succeed(javaWithApi(jdk, '-Xcheck:jni', 'TraceMethods'));
    const hooks = (name) => recordsOf(facility.path(name), 'hook');
    const seen = jsonLines(stdout).map((line) => ({
      ...line,
      minors: line.saved ? hooks(`${line.state}-${line.call}`).map(({ minor }) => minor) : [],
    }));

    assert.deepEqual(seen, ['absent', 'off', 'on', 'suspended']
      .flatMap((state) => Object.keys(effects).map((call) => expected(state, call))));
    assert.equal(hooks('on-HookInt')[1].value, -7);
    assert.equal(hooks('on-HookBuf')[1].data, '01fe');
    assert.deepEqual(hooks('suspended.nrm2').map(({ major }) => major), [200]);
  });

  test(`a compiled loop of disabled hooks sees a change [${jdk.name}]`, () => {
    const { stdout } = new Facility().succeed(javaWithApi(jdk, '-Xbatch', 'TraceLoop'));
    assert.equal(stdout, 'not initialised\n');
  });
}

const newest = allJdks.at(-1);

test('bad arguments give an error and write nothing; the constants are those of C', () => {
  const facility = new Facility();
  const { stdout } = facility.succeed(javaWithApi(newest, '-Xcheck:jni', 'TraceArguments'));
  assert.deepEqual(stdout.match(/^results.*/gm), Array(9).fill('results 1 1 1 1'));
  assert.match(stdout, /^invalid argument: the rate -1 is not from 1 to 10000/m);
  assert.deepEqual(recordsOf(facility.path('saved'), 'hook').map(({ data }) => data),
    [0, 1024, 1025, 65532].map((length) => 'ab'.repeat(length)));

  const pairs = (text, pattern) => Object.fromEntries(
    [...text.matchAll(pattern)].map(([, name, value]) => [name, Number(value)]));
  const inC = pairs(readFileSync(inProject('include/perfutil.h'), 'utf8'),
    /^#define (?:PERFUTIL_|TRACE_)?(\w+) \(?(-?\d\w*)/gm);
  for (const [name, value] of Object.entries(pairs(stdout, /^constant (\w+) (.*)/gm)))
    assert.equal(value, inC[name], name);
});

test('the jar works on its own, and leaves no file behind', () => {
  const facility = new Facility();
  cpSync(jar, facility.path('alone.jar'));
  facility.succeed([allJdks[0].java, '-Djava.io.tmpdir=.', '-cp',
    `alone.jar:${program('classes')}`, 'TraceArguments']);
  assert.equal(recordsOf(facility.path('saved'), 'hook').length, 4);
  assert.deepEqual(readdirSync(facility.cwd).sort(), ['alone.jar', 'run', 'saved']);
});

test('any number of class loaders can each have the jar', () => {
  for (const [jdk, file] of [[allJdks[0], 'alone.jar'], [newest, jar]]) {
    const facility = new Facility().do('init', 'enable 200', 'on');
    cpSync(jar, facility.path('alone.jar'));
    facility.succeed([jdk.java, '-cp', program('classes'), 'TraceLoaders', file]);
    assert.deepEqual(recordsOf(facility.save(), 'hook').map(({ minor }) => minor),
      [...Array(20).keys()]);
  }
});

test('record takes the hooks of a JVM beside its samples', () => {
  const facility = new Facility();
  facility.succeed([pinspect, 'record', '-e', 'hooks,cpu', '--',
    ...javaWithApi(newest, 'TraceArguments')]);
  const [hooks, samples] =
    ['hook', 'sample'].map((type) => recordsOf(facility.path('pinspect.data'), type));
  assert.equal(hooks.length, 4);
  assert.ok(samples.some(({ tid }) => tid === hooks[0].tid));
});
