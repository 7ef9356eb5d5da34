// The ITrace calls of C and Java do what their specification says.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Facility, javaWithApi } from '../support/facility.js';
import { jdks, needs, pinspect, program, run, succeed } from '../support/harness.js';
import { ownCount, pathsOf, requestOptions, view } from '../support/traces.js';

const [INVALID, NOT_INITIALIZED, BUSY, PERMISSION] = [1, 2, 4, 6];
const stepping = ['env', 'PINSPECT_ITRACE_ENGINE=step'];

/** Gives each word's result, and the saved trace's name. */
function calls(line, wrapper = []) {
  const facility = new Facility('');
  const { stdout } = facility.succeed([...wrapper, program('itrace_calls'), ...line.split(' ')]);
  return { results: stdout.trimEnd().split('\n').map(Number), file: facility.path('swtrace.nrm2'), facility };
}

/** How many calls of unit_of_work() each of the two callers made. */
function workOf(file, ...options) {
  const paths = pathsOf(file, ...options);
  const of = (name) => Object.entries(paths)
    .filter(([path]) => path.endsWith(`${name};unit_of_work`)).reduce((sum, [, n]) => sum + n / 2, 0);
  return { own: of('own_work'), helper: of('helper_work') };
}

function traced(line, wrapper) {
  const { results, file } = calls(`TraceInit Init ${line} Save`, wrapper);
  const words = `TraceInit Init ${line} Save`.split(' ');
  assert.deepEqual(words.filter((word, i) => word !== 'child' && results[i] !== 0), []);
  return file;
}

test('a call in the wrong state, or with a bad pid, range or list, fails', () => {
  const script = [
    ['Init', NOT_INITIALIZED], ['On', NOT_INITIALIZED], ['TraceInit', 0],
    ...['On', 'Off', 'Current', 'Thread', 'Disable', 'Skip=1', 'Terminate'].map((word) => [word, NOT_INITIALIZED]),
    ['Init', 0], ['On', NOT_INITIALIZED], ['Off', 0],
    ...['Pid=0', 'Pid=-1', 'Pid=2147483647', 'Range=9,5', 'Range=-1,5', 'Greater=-1', 'List',
      'List=self,2147483647', `List=${Array(51).fill('self')}`, 'Skip=-1'].map((word) => [word, INVALID]),
    ['On', NOT_INITIALIZED], ['Thread', 0], ['On', 0], ['On', 0],
    ['Current', BUSY], ['Init', BUSY], ['Skip=5', 0], ['Off', 0], ['Off', 0], ['On', 0], ['Disable', 0],
    ['On', NOT_INITIALIZED], ['Current', 0], ['On', 0], ['Terminate', 0], ['Current', NOT_INITIALIZED],
    ['Init', 0], ['TraceTerminate', 0], ['TraceInit', 0], ['Current', NOT_INITIALIZED],
  ];
  const { results } = calls(script.map(([word]) => word).join(' '));
  assert.deepEqual(script.map(([word], i) => [word, results[i]]), script);
});

test('Current takes in a sleeping thread without waking it, and leaves no handler', () => {
  assert.deepEqual(workOf(traced('helper Current work On work join Off work actions')), { own: 1000, helper: 500 });
});

test('a thread that sleeps through one trace is in the next', () => {
  assert.deepEqual(workOf(traced('helper Current On Off On join Off')), { own: 0, helper: 500 });
});

test('Thread traces the caller alone, and On adds to the trace until Discard', () => {
  assert.deepEqual(workOf(traced('helper Thread On work Off Discard On work join Off work On work Off')),
    { own: 2000, helper: 0 });
});

test('Pid and List step other processes', () => {
  assert.deepEqual(workOf(traced('child child child Pid=c0 On work release Off', stepping)), { own: 0, helper: 500 });
  assert.deepEqual(workOf(traced('child child child List=c0,c2 On release Off', stepping)), { own: 0, helper: 1000 });
});

test('no process is stepped unless the user asks for that', () => {
  assert.deepEqual(calls('TraceInit Init child Pid=c0 On release').results.slice(-2), [PERMISSION, 0]);
});

test('threads and processes that have ended do not keep others from being traced', () => {
  assert.deepEqual(workOf(traced('child Pid=c0 release request request')), { own: 2000, helper: 0 });
  assert.equal(calls('TraceInit Init child Pid=c0 release On').results.at(-1), NOT_INITIALIZED);
});

const alone = ['unshare', '--user', '--map-root-user', '--pid', '--fork', '--mount-proc', '--kill-child'];
const needsNamespace = needs(run([...alone, 'true']).status === 0, 'this user cannot make a PID namespace');

for (const [choice, expected] of [
  ['All', { own: 1000, helper: 1500 }],
  ['Greater=c1', { own: 0, helper: 1000 }],
  ['Range=c0,c1', { own: 0, helper: 1000 }],
]) {
  test(`${choice} chooses among the processes`, needsNamespace, () => {
    assert.deepEqual(workOf(traced(`child child child ${choice} On work release Off`, [...stepping, ...alone])), expected);
  });
}

test('without stepping, All has the caller alone and says so', needsNamespace, () => {
  const file = traced('child All On work release Off', alone);
  assert.deepEqual(workOf(file), { own: 1000, helper: 0 });
  assert.match(succeed([pinspect, 'info', file]).stdout, /PINSPECT_ITRACE_ENGINE=step/);
});

test('a full buffer ends the trace, and says so', () => {
  // The tracer looks at the size only now and then, so a short trace may end first.
  const isTold = (ms) => {
    const { file } = calls(`TraceInit=4096 Init Current ${'On work Off '.repeat(12)}On burn=${ms} Off Save`);
    return /filled the\s+trace\s+buffer/.test(succeed([pinspect, 'info', file]).stdout);
  };
  assert.ok([20, 300, 3000].some(isTold));
});

test('only every Nth tick of the sampler reaches a traced thread', () => {
  const ticks = (skip) => {
    const { file } = calls(`TraceInit Init Skip=${skip} Thread On burn=500 Off Save`,
      [pinspect, 'record', '--engine', 'timer', '--']);
    return ownCount(pathsOf(file), 'pi_triggers_take');
  };
  const [all, tenth] = [ticks(1), ticks(10)];
  assert.ok(tenth > 0 && tenth <= all / 3, `${all} and ${tenth}`);
});

test('a sampled thread that keeps reading the clock survives its trace', () => {
  for (let i = 0; i < 4; i++) {
    const file = traced('Skip=0 Thread watch=100 On watch=100 Off', [pinspect, 'record', '--engine', 'timer', '--']);
    assert.ok(workOf(file).own >= 1000);
  }
});

for (const jdk of jdks) {
  for (const choice of ['thread', 'current']) {
    test(`a compiled method with a fault and a safepoint has a named trace [${choice}, ${jdk.name}]`, () => {
      const facility = new Facility();
      const { stdout } = facility.succeed(javaWithApi(jdk, ...requestOptions, 'TracedRequest', choice, '1'));
      assert.equal(stdout, '101\n');

      const file = facility.path('swtrace.nrm2');
      const arcs = view(file, 'arc', '--thread', 'java');
      assert.ok(arcs.some((line) => /TracedRequest\.read:JITCODE \S+ INT/.test(line)), 'the null check');
      assert.ok(arcs.some((line) => /TracedRequest\.request:JITCODE \S+ INT TracedRequest\.java:\d+/.test(line)),
        'the safepoint');
      assert.ok(ownCount(pathsOf(file), 'TracedRequest.request') > 10);
    });
  }
}
