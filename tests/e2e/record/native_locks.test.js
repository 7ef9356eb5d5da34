// The events lock and holders in a native program that times its own waits.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { java, jdks, messages, needsPerf, program } from '../support/harness.js';
import { assertNear, record, sum } from '../support/profile.js';

const LOCKS = [['ledger', 'post', 'audit'], ['catalog', 'browse', 'reload'], ['pthread_mutex_t', 'load', 'save']];

/** Gives the milliseconds of the stacks that match. */
function waitsOf(profile, event) {
  const stacks = [...profile.read('export', '-e', event, '-f', 'collapsed', '--metric', 'ns').matchAll(/^(.*) (\d+)$/gm)];
  return (pattern) => sum(stacks.filter(([, stack]) => new RegExp(pattern).test(stack)).map(([, , ns]) => ns / 1e6));
}

for (const [engine, tolerance] of [['perf', 0.03], ['outside', 0.03], ['timer', 0.08]]) {
  test(`each lock has its name, its share of the waits, and its holder [${engine}]`, engine === 'timer' ? {} : needsPerf, () => {
    const profile = record({ engine, event: 'lock', interval: '100us' }, [program('native_locks')]);
    const truth = profile.stdout.split(' ').map(Number);
    const [waited, held] = ['lock', 'holders'].map((event) => waitsOf(profile, event));
    const total = sum(LOCKS.map(([lock, waiter]) => waited(`;${waiter};.*;${lock}$`)));
    assert.equal(messages(profile.stderr).length, 1, profile.stderr);
    assertNear(total / sum(truth), 1, 4 * tolerance, 'all waits');
    LOCKS.forEach(([lock, waiter, holder], i) => {
      assertNear(waited(`;${waiter};.*;${lock}$`) / total, truth[i] / sum(truth), tolerance, `the share of ${lock}`);
      const named = held(`;main;.*;${lock}$`);
      assert.ok(held(`;${holder};.*${lock}$`) > 0.9 * named && named > 0.2 * held(`;${lock}$`), profile.read('report'));
    });
  });
}

test('a deadlock of two mutexes is the first finding', needsPerf, () => {
  const profile = record({ options: ['-e', 'auto'] }, [program('native_locks'), 'deadlock']);
  const [first] = JSON.parse(profile.read('explain', '--json')).findings;
  assert.deepEqual([first.kind, first.title, first.functions], ['deadlock', '2 threads are in a deadlock', ['take_both']]);
});

test('what a holder does between two turns is not blamed', needsPerf, () => {
  const held = waitsOf(record({ event: 'lock', interval: '100us' }, [program('native_locks'), 'turns']), 'holders');
  assert.ok(held(';audit;') > 0 && held('take_turns;compute') < 0.1 * held(''), `${held('take_turns;compute')} of ${held('')}`);
});

test("without the agent, a JVM's report does not claim that no thread waited", needsPerf, () => {
  const profile = record({ engine: 'outside', event: 'lock', interval: '100us' }, java(jdks.at(-1), 'Troubles', 'lock', '1'));
  assert.match(profile.stderr, /1 JVM ran without our agent/);
  assert.match(profile.read('report'), /Java locks are only in the event wall/);
  assert.doesNotMatch(profile.read('report'), /no thread waited/);
});
