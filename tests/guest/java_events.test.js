// The other events of a JVM on aarch64.
import assert from 'node:assert/strict';
import { truths } from '../e2e/support/jprof.js';
import { assertNear, isWhole, sum, totalsOf, weightOf } from '../e2e/support/profile.js';
import { hardware, testEnginesInGuest, testInGuest } from './guest.js';

hardware.shift = 0;

const java = true;

function assertShares(truth, totalOf, tolerance) {
  const [measured, recorded] = [sum(truth.map(([, value]) => value)), sum(truth.map(([frame]) => totalOf(frame)))];
  assert.notEqual(truth.length, 0);
  for (const [frame, value] of truth) assertNear(totalOf(frame) / recorded, value / measured, tolerance, frame);
}

testEnginesInGuest('each thread has its wall time', 'java SleepVsSpin 0.5', (profile) => {
  const waits = new Map(truths(profile.stdout, 'wait_ms'));
  assertShares(profile.truth.map(([frame, cpu]) => [frame, cpu + waits.get(frame)]),
    (frame) => weightOf(profile.stacks('java.lang.Thread.run', frame).filter(isWhole)), 0.02);
}, { java, options: '-e wall -i 5ms', engines: ['perf', 'outside'] });

testInGuest('allocations are within 3 points', 'pinspect record -e alloc -i 65536 -- java -Xmn32m AllocSites 1',
  (profile) => assertShares(truths(profile.stdout, 'bytes'), totalsOf(profile, 'alloc', 'bytes'), 0.03), { java });

testInGuest('waits for locks are within 3 points, and the holder is named', 'pinspect record -e lock -i 100us -- java LockFight 1',
  (profile) => {
    assertShares(truths(profile.stdout, 'wait_ms'), totalsOf(profile, 'lock', 'ns'), 0.03);
    assert.match(profile.read('report'), /waiting for LockFight\$Gate\n[^]*LockFight\.hold < LockFight\.viaMonitor/);
  }, { java });

testInGuest('calls are counted exactly, and a native method gets all its arguments', `
  java CallShapes /pinspect/programs/libjni_calls.so >expected
  pinspect record -e calls --methods 'CallShapes*' -- java -Xss800k CallShapes /pinspect/programs/libjni_calls.so >counted
  cmp expected counted`, (profile) => {
  const report = profile.read('report', '-n', '0');
  for (const [calls, name] of [['750', 'CallShapes.check'], ['1,000', 'CallShapes$Natives.weigh'], ['1,000', 'CallShapes$Natives.back']])
    assert.equal(report.split('\n').find((row) => row.endsWith(` ${name}`))?.trim().split(/ +/)[1], calls, report);
}, { java });

testInGuest('each call of a traced method is a task', 'pinspect record --trace TracedCalls.order -- java TracedCalls 30000',
  (profile) => assert.match(profile.read('report', '-e', 'tasks'), /^ +30,000 .*TracedCalls\.order .*3,000 of them failed/m), { java });

testInGuest('explain names the lock of a running JVM', `
  mkfifo /tmp/input /tmp/output
  java Troubles lock </tmp/input >/tmp/output &
  exec 3>/tmp/input 4</tmp/output
  read -r _ pid <&4
  pinspect record -e auto -p $pid -d 2s
  exec 3>&-
  wait $!`, (profile) => {
  const [first] = JSON.parse(profile.read('explain', '--json')).findings;
  assert.deepEqual([first?.kind, first?.functions[0]], ['lock', 'Troubles.post'], profile.read('explain'));
}, { java });
