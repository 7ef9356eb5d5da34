// `record -e itrace` is exact, by either engine, and the program does not notice it.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  inProject, jdks, messages, needs, newFolder, pinspect, program, run, startUntilReady, succeed,
} from '../support/harness.js';
import { engines, ownCount, pathsOf, sequenceOf, totalOf, trace, view } from '../support/traces.js';

const known = program('known_instructions');
const eventful = program('eventful');
const text = inProject('LICENSE');

const call = (engine, name, ...args) =>
  trace(['--engine', engine, '--from', name], [known, name, ...args]);

/** Shows only the surroundings of the first difference. */
function assertSameLines(ours, reference) {
  assert.notEqual(reference.length, 0);
  const at = reference.findIndex((line, i) => line !== ours[i]);
  const around = (lines) => lines.slice(Math.max(at - 3, 0), at + 3).join('\n');
  assert.equal(at, -1, `line ${at} differs:\n${around(ours)}\n\nfrom\n${around(reference)}`);
  assert.equal(ours.length, reference.length);
}

function assertSameSequence(traces, lines = /^/) {
  assertSameLines(...traces.map(({ file }) => sequenceOf(file).filter((line) => lines.test(line))));
}

test('the comparison of two traces finds a difference at any place', () => {
  const lines = [...'abcdefgh'];
  for (const at of lines.keys()) {
    assert.throws(() => assertSameLines(lines.map((line, i) => (i === at ? '?' : line)), lines));
  }
});

for (const name of ['loop', 'branches', 'far_operands', 'repeats', 'far_branches', 'faults']) {
  test(`${name} has its known count, and the same sequence by both engines`, () => {
    const traces = engines.map((engine) => call(engine, name, '50'));
    for (const { file, status, stdout } of traces) {
      assert.equal(status, 0);
      assert.equal(pathsOf(file)[name], Number(stdout));
    }
    assertSameSequence(traces);
  });
}

test('a long loop is exact in every run, at less than a bit an instruction', () => {
  for (let i = 0; i < 3; i++) {
    const { file } = call('translate', 'branches', '300000');
    assert.deepEqual(pathsOf(file),
      { branches: 3_600_004, 'branches;leaf': 2_400_000, 'branches;popper': 600_000 });
    assert.ok(statSync(file).size * 8 < 6_600_004);
  }
});

for (const engine of engines) {
  test(`code that changes is traced as it was when it ran [${engine}]`, () => {
    const { file, status } = call(engine, 'patches');
    assert.equal(status, 0);
    const values = view(file, 'listing')
      .flatMap((line) => /\[unknown\].* mov eax, (0x\w+)/.exec(line)?.[1] ?? []).map(Number);
    assert.deepEqual(values, Array.from({ length: 200 }, (_, i) => 1 + (i >> 1)));
  });

  test(`the trace of a crash ends before the faulting instruction [${engine}]`, () => {
    const { file, status } = call(engine, 'crashes');
    assert.equal(status, 139);
    assert.deepEqual(sequenceOf(file), ['crashes+0x0  xor', 'crashes+0x2  nop']);
  });

  test(`after the limit the program runs on at full speed [${engine}]`, () => {
    const { file, status } =
      trace(['--engine', engine, '--from', 'loop', '--limit', '1001'], [known, 'loop', '200000000']);
    assert.equal(status, 0);
    assert.deepEqual(pathsOf(file), { loop: 1001 });
  });

  test(`an exception closes the window [${engine}]`, () => {
    const { file } = trace(['--engine', engine, '--from', '__cxa_throw'], [eventful]);
    const paths = pathsOf(file);
    assert.ok(ownCount(paths, '__cxa_throw') > 0);
    assert.equal(ownCount(paths, 'after_catch') + ownCount(paths, '__cxa_begin_catch'), 0);
  });

  test(`a program with restartable sequences runs untraced, and the user is told [${engine}]`, () => {
    const { stdout, stderr } = trace(['--engine', engine], [program('restartable')]);
    assert.equal(stdout, 'restarted\n');
    assert.match(stderr, /restartable has restartable sequences/);
  });

  test(`a function that never runs is reported [${engine}]`, () => {
    const { status, stderr } = trace(['--engine', engine, '--from', 'absent'], [known, 'loop']);
    assert.equal(status, 0);
    assert.equal(messages(stderr)[0], 'pinspect: No function named absent was entered.');
  });
}

// libc's paths depend on the environment and on addresses, so the program's own code is compared.
for (const command of [['gzip', '-c'], ['sort']]) {
  test(`${command[0]} gives the same output, and the same sequence by both engines`, () => {
    const options = { encoding: 'latin1', input: readFileSync(text).subarray(0, 3000) };
    const traces = engines.map((engine) =>
      trace(['--engine', engine, '--from', '__libc_start_main', '--limit', '25000'], command, options));
    const expected = run(command, { ...options, env: { ...process.env, LC_ALL: 'C' } }).stdout;
    // gzip's header has the time.
    for (const { stdout } of [...traces, trace([], command, options)]) {
      assert.equal(stdout.slice(8), expected.slice(8));
    }
    const [ours, reference] =
      traces.map(({ file }) => sequenceOf(file).filter((line) => line.startsWith(`${command[0]}+`)));
    const length = Math.min(ours.length, reference.length);
    assert.ok(length > 2000, `${length}`);
    assertSameLines(ours.slice(0, length), reference.slice(0, length));
  });
}

test('exceptions, signals and longjmp: the same sequence, and the right paths', () => {
  const traces = engines.map((engine) => trace(['--engine', engine, '--from', 'scenario'], [eventful]));
  for (const { stdout, file } of traces) {
    assert.equal(stdout, run([eventful]).stdout);
    const paths = Object.keys(pathsOf(file));
    assert.deepEqual(paths.filter((path) => /after_catch$/.test(path) && !/^scenario(\.cold)?;after_catch$/.test(path)), []);
    assert.ok(paths.some((path) => /^scenario;raise;.*;on_signal$/.test(path)), paths.join('\n'));
  }
  // The paths through malloc and the loader depend on what else is in the process.
  assertSameSequence(traces, /^(#|scenario|thrower|after_catch|on_signal|__cxa_|__gxx_|_Unwind_Raise)/);
});

test('every thread and child process is traced', () => {
  const perCall = ownCount(pathsOf(trace(['--from', 'after_catch'], [eventful]).file), 'after_catch');
  assert.notEqual(perCall, 0);
  const threads = trace([], [eventful, 'threads', '100000']);
  assert.equal(ownCount(pathsOf(threads.file), 'after_catch'), perCall * 300_002);

  const { file, stdout } = trace([], [eventful, 'children', '1000']);
  assert.equal(stdout, '3\n5\n');
  assert.equal(ownCount(pathsOf(file), 'after_catch'), perCall * 1000);
  assert.ok(totalOf(pathsOf(file, '--process', 'sh')) > 0);
});

test('signals that land anywhere change nothing, and keep their order', () => {
  const { stdout, file } = trace([], [eventful, 'storm', '700000']);
  assert.equal(stdout, '1400000.0, 0 out of order\n');
  const handled = ownCount(pathsOf(file), 'on_queued');
  assert.ok(handled > 0 && handled % 2000 === 0, `${handled}`);
});

test('a JVM is translated from its start, when it turns on the alignment check', () => {
  const { file, status } = trace(['--from', 'JavaCalls::call_helper', '--limit', '20000'], [jdks.at(-1).java, '-version']);
  assert.equal(status, 0);
  assert.ok(ownCount(pathsOf(file), 'Interpreter') > 0);
});

test('a static program can be stepped', () => {
  const { file } = trace(['--engine', 'step', '--limit', '500'], [program('spin_static'), '1']);
  assert.equal(totalOf(pathsOf(file)), 500);
  assert.match(sequenceOf(file)[0], /^_start\+0x0 /);
});

/** Own and inclusive counts by function, as Valgrind's reader gives them. */
function annotate(file, inclusive) {
  const { stdout, stderr } = succeed(
    ['callgrind_annotate', '--auto=no', '--threshold=100', `--inclusive=${inclusive}`, file]);
  assert.equal(stderr, '');
  return Object.fromEntries([...stdout.matchAll(/^ *([\d,]+) \(.*?\) +\S*:(\w+) \[/gm)]
    .map(([, count, name]) => [name, Number(count.replaceAll(',', ''))]));
}

test('counts agree with callgrind, whose reader takes our export', () => {
  const folder = newFolder();
  const [ours, theirs] = [join(folder, 'ours.callgrind'), join(folder, 'theirs')];
  const command = [eventful, 'threads', '5000'];
  succeed([pinspect, 'export', '-o', ours, trace([], command).file]);
  succeed(['valgrind', '--tool=callgrind', '--skip-plt=no', `--callgrind-out-file=${theirs}`, ...command]);
  for (const inclusive of ['no', 'yes']) {
    const [our, their] = [annotate(ours, inclusive), annotate(theirs, inclusive)];
    for (const name of ['work', 'after_catch']) assert.equal(our[name], their[name] ?? NaN, name);
  }
  const { stdout } = succeed([pinspect, 'export', '-f', 'callgrind', call('translate', 'branches', '9').file]);
  assert.equal(totalOf([...stdout.matchAll(/^calls=(\d+)/gm)].map(([, calls]) => Number(calls))), 45);
});

test('arcs, lines and the flame graph', () => {
  const { file } = call('translate', 'branches', '1');
  const arcs = view(file, 'arc').slice(1).map((line) => line.split(/ +/));
  assert.deepEqual(arcs.slice(0, 3).map((fields) => [...fields.slice(0, 8), fields[9]].join(' ')), [
    '- U 1 4 ? 0 0 branches:known_instructions CALL',
    '- U 2 2 @ 0 1 leaf:known_instructions RETURN',
    '- U 1 1 @ 11 0 branches:known_instructions CALL',
  ]);
  assert.equal(totalOf(arcs.map((fields) => Number(fields[3]))), 26);
  assert.equal(view(file, 'arc', '-n', '2').at(-1), '# and more; -n 0 shows all');

  const small = trace(['--from', 'after_catch'], [eventful]).file;
  assert.match(view(small, 'listing').at(-1), / ret {2}; eventful\.cpp:\d+$/);
  assert.match(view(small, 'annotate', 'after_catch').join('\n'), /return value \+ 1/);
  assert.match(succeed([pinspect, 'export', '-f', 'html', '--metric', 'instructions', file]).stdout, /^<!doctype/i);
});

test('a trace needs none of its programs to be listed', () => {
  const copy = join(newFolder(), 'copy');
  writeFileSync(copy, readFileSync(known), { mode: 0o755 });
  const { file } = trace(['--from', 'loop'], [copy, 'loop', '1']);
  writeFileSync(copy, '');
  assert.deepEqual(sequenceOf(file).map((line) => line.split('  ')[1]), ['xor', 'add', 'dec', 'jnz', 'ret']);
});

test('a trace of the first release still opens', () => {
  const file = inProject('tests/fixtures/itrace.data');
  assert.equal(pathsOf(file).faults, 7);
  assert.equal(sequenceOf(file).filter((line) => line.startsWith('faults+')).length, 7);
});

test('a report speaks of instructions, not of samples', () => {
  const { stdout } = succeed([pinspect, 'report', '--thread', 'known', inProject('tests/fixtures/itrace.data')]);
  assert.match(stdout, /^Event +itrace, exact, translate engine.*\nTraced +87 instructions$/m);
  assert.doesNotMatch(stdout, /sample/i);
});

const field = (pid, key) => new RegExp(`^${key}:\\s*(\\S+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1];

async function until(condition) {
  while (!condition()) await sleep(5);
}

// It runs until its input ends, and so shows that it lives.
const busy = ['sh', '-c', 'trap "echo done; exit" USR1; exec 3<&0; (read -r _ <&3; kill -USR1 $$) & ' +
  'echo ready $$; while :; do :; done'];

for (const victim of ['pinspect', 'its tracing process']) {
  test(`a translated program runs on when ${victim} is killed`, async () => {
    const { child, programPid, finish } = await startUntilReady(
      [pinspect, 'record', '-o', join(newFolder(), 'trace.data'), '-e', 'itrace', '--', ...busy]);
    process.kill(victim === 'pinspect' ? child.pid : Number(field(programPid, 'PPid')), 'SIGKILL');
    assert.match((await finish()).stdout, /^done$/m);
  });
}

for (const signal of ['SIGKILL', 'SIGINT']) {
  test(`a running process is stepped, and runs on when pinspect gets ${signal}`, async () => {
    const file = join(newFolder(), 'trace.data');
    const { programPid, finish } = await startUntilReady(busy);
    const recorder = spawn(pinspect, ['record', '-o', file, '-e', 'itrace', '--engine', 'step', '-p', `${programPid}`]);
    const closed = once(recorder, 'close');
    await until(() => Number(field(programPid, 'voluntary_ctxt_switches')) > 2000);
    recorder.kill(signal);
    await closed;
    assert.equal(field(programPid, 'TracerPid'), '0');
    assert.match((await finish()).stdout, /^done$/m);
    assert.ok(totalOf(pathsOf(file)) > 1000);
  });
}

for (const signal of ['SIGSEGV', 'SIGUSR1']) {
  test(`a stepped program runs on when the tracing process gets ${signal}`, async () => {
    // Many times, since the signal may find the thread at any point of a step.
    for (let i = 0; i < 40; i++) {
      const { programPid, finish } = await startUntilReady(busy);
      const recorder = spawn(pinspect, ['record', '-e', 'itrace', '--engine', 'step', '-p', `${programPid}`], { cwd: newFolder() });
      const closed = once(recorder, 'close');
      await until(() => Number(field(programPid, 'voluntary_ctxt_switches')) > 500);
      const tracer = Number(field(programPid, 'TracerPid'));
      assert.equal(field(tracer, 'Name'), 'itrace');
      process.kill(tracer, signal);
      await closed;
      const { status, stdout } = await finish();
      assert.match(stdout, /^done$/m, `it ended with status ${status}`);
    }
  });
}

for (const signal of ['SIGTERM', 'SIGSEGV']) {
  test(`a system call that begins as ${signal} ends the stepping does not fail`, async () => {
    const flag = join(newFolder(), 'flag');
    writeFileSync(flag, '-');
    const { programPid, finish } = await startUntilReady([pinspect, 'record', '-o', `${flag}.data`,
      '-e', 'itrace', '--engine', 'step', '--from', 'absent', '--', eventful, 'poll', flag]);
    const tracer = Number(field(programPid, 'TracerPid'));
    await until(() => readFileSync(flag, 'utf8') === 'w');
    process.kill(tracer, 'SIGSTOP');
    await until(() => field(tracer, 'State') === 'T');
    writeFileSync(flag, 'g', { flag: 'r+' });
    await until(() => field(programPid, 'State') === 't');
    process.kill(tracer, signal);
    process.kill(tracer, 'SIGCONT');
    await until(() => field(programPid, 'TracerPid') === '0' && field(programPid, 'State') === 'S');
    assert.equal((await finish()).status, 0);
  });
}

test('a program that cannot open its mappings runs on, and the trace says that it ends early', () => {
  const { file, status, stdout } = trace([], [eventful, 'no_files']);
  assert.deepEqual([status, stdout], [0, run([eventful]).stdout]);
  assert.match(succeed([pinspect, 'info', file]).stdout, /threads\s+ends\s+early/);
});

test('the user is told when the tracing process of a stepped program is killed', async () => {
  const { programPid, finish } = await startUntilReady([pinspect, 'record', '-o', join(newFolder(), 'trace.data'),
    '-e', 'itrace', '--engine', 'step', '--from', 'absent', '--', 'sh', '-c', 'echo ready $$; read -r _']);
  process.kill(Number(field(programPid, 'TracerPid')), 'SIGKILL');
  assert.match((await finish()).stderr, /^pinspect: .* may die of SIGTRAP$/m);
});

test('under a limit on file size the command is traced, or the run fails with the cause', () => {
  const limited = (bytes, ...command) => run(
    ['prlimit', `--fsize=${bytes}`, pinspect, 'record', '-e', 'itrace', '--from', 'loop', '--', ...command],
    { cwd: newFolder() });
  for (const bytes of [1_024_000_000, 6 << 20]) {
    const { status, stdout, stderr } = limited(bytes, known, 'loop', '50');
    assert.equal(status, 0);
    assert.match(stderr, new RegExp(`^pinspect: ${Number(stdout)} instructions written`));
  }
  const refused = limited(1 << 20, 'echo', 'ran');
  assert.deepEqual([refused.status, refused.stdout], [1, '']);
  assert.match(refused.stderr, /ulimit -f/);
  assert.equal(limited(8 << 20, 'truncate', '-s', '9M', 'large').status, 153, 'the command keeps its SIGXFSZ');
});

/** Its tracing process is held up before the command starts, until `fifo` has a reader. */
async function startHeldUp() {
  const cwd = newFolder();
  const fifo = join(cwd, 'fifo');
  succeed(['mkfifo', fifo]);
  const child = spawn(pinspect, ['record', '-o', fifo, '-e', 'itrace', '--', 'touch', 'ran'], { cwd, detached: true });
  const closed = once(child, 'close');
  const tracer = () => Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8'));
  await until(tracer);
  return { pid: child.pid, tracer: tracer(), fifo, end: async () => [...await closed, existsSync(join(cwd, 'ran'))] };
}

test('Ctrl-C before the command starts ends the run', async () => {
  for (const hasReader of [true, false]) {
    const { pid, fifo, end } = await startHeldUp();
    process.kill(-pid, 'SIGINT');
    const reader = hasReader && spawn('cat', [fifo], { stdio: 'ignore' });
    const result = await end();
    if (reader) reader.kill();
    assert.deepEqual(result, [null, 'SIGINT', false]);
  }
});

test('Ctrl-C is heeded at any moment of the start', async () => {
  for (let i = 0; i < 60; i++) {
    const child = spawn(pinspect, ['record', '-e', 'itrace', '--engine', engines[i % 2], '--', 'sleep', '20'],
      { cwd: newFolder(), detached: true, stdio: 'ignore', timeout: 30_000, killSignal: 'SIGKILL' });
    const closed = once(child, 'close');
    await sleep(i / 4);
    process.kill(-child.pid, 'SIGINT');
    assert.deepEqual(await closed, [null, 'SIGINT']);
  }
});

test('a tracing process that dies before the command starts is a failure', async () => {
  const { tracer, end } = await startHeldUp();
  process.kill(tracer, 'SIGKILL');
  assert.deepEqual(await end(), [1, null, false]);
});

test('a change of user that ends the trace is told', needs(process.getuid() === 0, 'only root can change its user'), () => {
  const { file, stdout, stderr } = trace([], ['setpriv', '--reuid=65534', 'id', '-u']);
  assert.equal(stdout, '65534\n');
  assert.match(stderr, /^pinspect: The trace lacks 1 .* a change to user 65534 ended it/m);
  assert.match(succeed([pinspect, 'info', file]).stdout, /user\s+65534/);
});

test('programs that the translator cannot follow are counted, and no others', () => {
  const lacks = (script) => /lacks (\d+) of the programs/.exec(trace([], ['sh', '-c', script]).stderr)?.[1];
  assert.equal(lacks(`${program('spin_static')} 1; env -i true; env true`), '2');
  assert.equal(lacks('env true | cat; /bin/true; exec env true'), undefined);
});

test('what cannot be done is refused with the cause', () => {
  for (const [options, status, cause] of [
    ['-e itrace,cpu -- true', 2, /together with cpu/],
    ['-e itrace -i 1ms -- true', 2, /takes no -i/],
    ['-e itrace -a', 2, /needs a command or -p/],
    ['-e itrace --engine perf -- true', 2, /translate and step/],
    ['-e itrace --engine translate -p 1', 2, /only be stepped/],
    ['-e itrace --limit 0 -- true', 2, /1 or more/],
    ['--from main -- true', 2, /need -e itrace/],
    ['-e itrace -p 2147483647', 2, /--engine step does that, but a stepped program dies/],
    [`-e itrace -- ${program('spin_static')} 1`, 1, /--engine step can trace it, but a stepped program dies/],
    ['-e itrace --engine step -p 2147483647', 1, /cannot trace process 2147483647: No such process/],
    ['-e itrace -- /absent', 127, /cannot run \/absent/],
    ['-e itrace --engine step -- /absent', 127, /cannot run \/absent/],
  ]) {
    const result = run([pinspect, 'record', ...options.split(' ')], { cwd: newFolder() });
    assert.equal(result.status, status, options);
    assert.match(result.stderr, cause);
  }
  assert.match(run([pinspect, 'report', '--view', 'arc', inProject('tests/fixtures/version1.data')]).stderr,
    /has no instruction trace/);
});

test('--call takes the Nth call, or every one', () => {
  const cwd = newFolder();
  writeFileSync(join(cwd, 'a.c'), `volatile int sink;
    __attribute__((noinline)) void leaf(void) { sink++; }
    __attribute__((noinline)) void step(int n) { while (n--) leaf(); sink++; }
    int main(void) { for (int n = 1; n <= 4; n++) step(10 * n); }`);
  succeed(['cc', '-O1', 'a.c'], { cwd });
  const [first, third, all] = ['1', '3', 'all'].map((which) => trace(['--from', 'step', '--call', which], [join(cwd, 'a.out')]).file);
  const inLeaf = (file) => pathsOf(file)['step;leaf'];
  assert.deepEqual([third, all].map((file) => inLeaf(file) / inLeaf(first)), [3, 10]);
  assert.equal(sequenceOf(all).filter((line) => line.startsWith('step+0x0 ')).length, 4);
  assert.match(trace(['--from', 'step', '--call', '5'], [join(cwd, 'a.out')]).stderr, /step was entered only 4 times/);
});
