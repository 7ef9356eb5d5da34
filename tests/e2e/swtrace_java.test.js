// com.ibm.perfutil.Trace does what its specification says.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Facility, javaWithApi, jsonLines, recordsOf } from './facility.js';
import { allJdks } from './harness.js';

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
}
