// JFR files in and out, beside the JDK's `jfr`.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { allJdks, fileWith, java, jdks, newFolder, pinspect, run, succeed } from '../support/harness.js';
import { assertNear, record, sum } from '../support/profile.js';

const newest = jdks.at(-1);
const jfr = (...args) => succeed([join(newest.home, 'bin/jfr'), ...args]).stdout;
const read = (...args) => succeed([pinspect, ...args]).stdout;
const collapsed = (file, event, metric = 'samples') => read('export', '-f', 'collapsed', '-e', event, '--metric', metric, file);
const totalOf = (text, pattern = /^/) =>
  sum([...text.matchAll(/^(.*) (\d+)$/gm)].filter(([, stack]) => pattern.test(stack)).map(([, , value]) => Number(value)));
const nanoseconds = (duration) => Number(/([\d.]+)S/.exec(duration)[1]) * 1e9;

function eventsOf(file, types) {
  const { events } = JSON.parse(jfr('print', '--json', '--stack-depth', '1', '--events', types, file)).recording;
  return (...wanted) => events.filter(({ type }) => wanted.includes(type.replace(/.*\./, ''))).map(({ values }) => values);
}

function flightOf(jdk) {
  const file = join(newFolder(), 'flight.jfr');
  succeed(java(jdk, `-XX:StartFlightRecording=settings=profile,filename=${file}`, 'Flight', ...(jdk.version >= 21 ? ['pin'] : [])));
  return file;
}

for (const jdk of allJdks) {
  test(`a JDK's file has the totals that jfr prints [${jdk.name}]`, () => {
    const file = flightOf(jdk);
    const of = eventsOf(file, 'ExecutionSample,ObjectAllocation*,JavaMonitorEnter,GCPhasePause,VirtualThreadPinned');
    const cpu = collapsed(file, 'cpu');
    assert.equal(totalOf(cpu), of('ExecutionSample').length);
    for (const name of ['mix', 'allocate'])
      assert.equal(totalOf(cpu, new RegExp(`Flight\\.${name}$`)), of('ExecutionSample').filter(({ stackTrace }) => stackTrace?.frames[0].method.name === name).length);

    const allocations = jdk.version >= 17 ? of('ObjectAllocationSample') : of('ObjectAllocationInNewTLAB', 'ObjectAllocationOutsideTLAB');
    assert.equal(totalOf(collapsed(file, 'alloc', 'bytes')), sum(allocations.map((each) => each.weight ?? each.tlabSize ?? each.allocationSize)));

    const [gate] = of('JavaMonitorEnter').filter(({ monitorClass }) => monitorClass.name === 'Flight$Gate');
    const waits = read('export', '-f', 'collapsed', '-e', 'lock', '--metric', 'ns', '--thread', 'a waiter with a long name', file);
    assertNear(totalOf(waits, /Flight\.enter;Flight\$Gate$/), nanoseconds(gate.duration), 1000, waits);
    assert.ok(totalOf(waits, /ReentrantLock\$NonfairSync$/) >= 99e6, waits);

    assert.match(read('info', file), new RegExp(`^GC +${of('GCPhasePause').length} pauses[^]*not CPU time`, 'm'));
    assert.match(read('report', '-e', 'jvm', '-n', '0', file), /System\.gc\(\)/);
    if (jdk.version >= 21)
      assertNear(totalOf(collapsed(file, 'pinned', 'ns')), sum(of('VirtualThreadPinned').map(({ duration }) => nanoseconds(duration))), 1000, 'pinned');
  });
}

test('a file reads the same packed, piped and joined, and an unfinished one gives what is intact', () => {
  const file = flightOf(newest);
  const bytes = readFileSync(file);
  const whole = collapsed(file, 'cpu');
  assert.equal(collapsed(fileWith(gzipSync(bytes)), 'cpu'), whole);
  assert.equal(succeed([pinspect, 'export', '-f', 'collapsed', '-'], { input: bytes }).stdout, whole);
  assert.equal(collapsed(dirname(file), 'cpu'), whole);
  assert.equal(totalOf(collapsed(fileWith(Buffer.concat([bytes, bytes])), 'cpu')), 2 * totalOf(whole));

  const cut = fileWith(Buffer.concat([bytes, bytes.subarray(0, 50)]));
  assert.equal(collapsed(cut, 'cpu'), whole);
  assert.match(read('info', cut), /unfinished|cut short|ends/);
  const { status, stderr } = run([pinspect, 'report', fileWith(bytes.subarray(0, 200))]);
  assert.equal(status, 1);
  assert.match(stderr, /JFR/);

  assert.match(read('explain', file), /Flight\.(mix|enter)/);
  assert.match(read('diff', file, cut), /Flight\.mix|[Nn]o /);
});

test('an export has each event under its own type, with our totals', () => {
  const { file } = record({ interval: 10, options: ['-e', 'auto'] }, java(newest, 'Flight'));
  const exported = join(newFolder(), 'all.jfr');
  read('export', '-o', exported, file);
  const of = eventsOf(exported, '*');
  assert.equal(of('ExecutionSample').length, totalOf(collapsed(file, 'cpu')));
  assert.equal(sum(of('ObjectAllocationSample').map(({ weight }) => weight)), totalOf(collapsed(file, 'alloc', 'bytes')));
  assertNear(sum(of('JavaMonitorEnter').map(({ duration }) => nanoseconds(duration))), totalOf(collapsed(file, 'lock', 'ns')), 10, 'waits');
  assert.ok(of('JavaMonitorEnter').some(({ eventThread }) => eventThread.javaName === 'a waiter with a long name'));
  assert.equal(sum(of('JavaExceptionThrow').filter(({ thrownClass }) => thrownClass.name === 'Flight$Refusal').map(({ count }) => count)), 40);
  assert.match(read('info', file), new RegExp(`^GC +${of('GarbageCollection').length} pauses`, 'm'));
  for (const [event, metric] of [['cpu'], ['wall'], ['alloc', 'bytes'], ['lock', 'ns'], ['exceptions']])
    assert.equal(totalOf(collapsed(exported, event, metric), /Flight\./), totalOf(collapsed(file, event, metric), /Flight\./), event);

  if (newest.version < 21) return;
  const view = (name) => jfr('view', '--width', '200', name, exported);
  assert.match(view('hot-methods'), /Flight\.mix\(long, int\)/);
  assert.doesNotMatch(view('hot-methods'), /^int\[\]/m);
  assert.match(view('allocation-by-site'), /Flight\.allocate\(\) +(9\d|100)\.\d+%/);
  assert.match(view('contention-by-site'), /Flight\.enter\(\) +1 /);
  assert.match(view('exception-by-site'), /Flight/);
  assert.equal(view('gc').match(/(Young|Old) Garbage Collection/g).length, of('GarbageCollection').length);
});

if (process.env.ASYNC_PROFILER) {
  test('async-profiler\'s file has the totals of jfrconv', () => {
    const cwd = newFolder();
    succeed(java(newest, `-agentpath:${process.env.ASYNC_PROFILER}=start,event=cpu,wall=20ms,alloc,lock,file=a.jfr`, 'Flight'), { cwd });
    for (const [event, metric] of [['cpu'], ['wall'], ['alloc', 'bytes'], ['lock', 'ns']]) {
      succeed([join(dirname(process.env.ASYNC_PROFILER), '../bin/jfrconv'), `--${event}`, ...(metric ? ['--total'] : []), 'a.jfr', 'a.collapsed'], { cwd });
      assertNear(totalOf(collapsed(join(cwd, 'a.jfr'), event, metric)), totalOf(readFileSync(join(cwd, 'a.collapsed'), 'utf8')), event === 'lock' ? 1000 : 0, event);
    }
  });
}
