// info, dump, report and export, on the recordings of tests/fixtures.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const pinspect = process.env.PINSPECT ?? here('../../../build/bin/pinspect');
const shop = here('../../fixtures/version1.data');
const deep = here('../../fixtures/deep.data');
const waiting = here('../../fixtures/waiting.data');
const oddName = '</script><img src=x onerror=alert(1)>"a:b\\x0a\\x1b[2J😀\\xff<!--';

function run(args, options) {
  const result = spawnSync(pinspect, args, { maxBuffer: 1 << 26, ...options });
  const utf8 = new TextDecoder('utf-8', { fatal: true });
  return {
    status: result.status,
    stdout: utf8.decode(result.stdout ?? undefined),
    stderr: utf8.decode(result.stderr),
  };
}

function output(...args) {
  const { status, stdout, stderr } = run(args);
  assert.deepEqual({ status, stderr }, { status: 0, stderr: '' });
  return stdout;
}

function assertFails(args, status, message, options) {
  const result = run(args, options);
  assert.deepEqual([result.status, result.stdout], [status, ''], args.join(' '));
  assert.match(result.stderr, message);
}

function scratch(t) {
  const folder = fs.mkdtempSync(join(tmpdir(), 'pinspect-'));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  return folder;
}

const lines = (text) => text.split('\n').slice(0, -1);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const collapsed = (...args) => lines(output('export', '-f', 'collapsed', ...args));
const total = (...args) => sum(collapsed(...args, shop).map((line) => +line.split(' ').at(-1)));

/** A report's table, without headings and with single spaces between the figures. */
function table(...args) {
  return lines(output('report', ...args).replace(/^[^]*?Function.*\n/, ''))
    .map((line) => line.replace(/^(?: *(?:- +-|[\d.]+% +[\d,]+))+/, (figures) =>
      figures.trim().replace(/ +/g, ' ')));
}

test('a recording of format version 1 reads as it always did', () => {
  const parse = (text) => lines(text).map((line) => JSON.parse(line));
  assert.deepEqual(parse(output('dump', '--json', shop)),
    parse(fs.readFileSync(here('../../fixtures/version1.jsonl'), 'utf8')));
});

test('so does a trace', () => {
  assert.equal(output('dump', '--json', here('../../fixtures/trace.data')),
    fs.readFileSync(here('../../fixtures/trace.jsonl'), 'utf8'));
});

test('info --json gives the totals', () => {
  const info = JSON.parse(output('info', '--json', shop));
  assert.deepEqual(info, {
    ...info,
    format_version: 1, complete: true, samples: 107, stacks: 11,
    lost: 4, broken_stacks: 2, truncated_stacks: 3,
    capture_ns: 22_000, recorder_cpu_ns: 3e6, sampled_cpu_ns: 100e6, kernel_cpu_ns: 125e6,
    engine: 'perf', interval: 1e6, duration_ns: 110e6, exit_status: 3, signal: null,
    processes: 2, threads: 3, segments: 2, warnings: [],
  });
  assert.deepEqual(info.events.map(({ name, samples }) => [name, samples]),
    [['cpu', 100], ['page-faults', 7]]);
});

test('the header of a report says how far to trust it', () => {
  const report = output('report', shop);
  assert.match(report, /^Event +cpu, every 1 ms, perf engine, user mode only$/m);
  assert.match(report, /^Samples +100; 4 lost .*, 2 broken .*, 3 truncated/m);
  assert.match(report, /100 ms sampled, 125 ms counted .* gap 25 ms \(20.0%\).* in the kernel/);
  assert.match(report, /^Our cost +22 µs in the program \(2 µs a stack\), 3 ms in the recorder$/m);
  assert.match(report, /^Note +Kernel frames are not permitted/m);
});

test('collapsed stacks have plain names, and markers where they are not whole', () => {
  assert.deepEqual(collapsed(shop).sort(), [
    '[broken];[unknown] 2',
    '[truncated];shop.Tree.walk 3',
    `main;${oddName} 15`,
    'main;shop::parse;shop::scan 10',
    'shop.Main.main;shop.Cart.total 10',
    'shop.Main.main;shop.Cart.total;itable stub 5',
    'shop.Main.main;shop.Cart.total;shop.Item.price 30',
    'shop.Main.main;shop.Disk.write;libc.so.6+0x3f00;vfs_write 5',
    'shop.Main.main;shop.Tree.walk;shop.Tree.walk;shop.Item.price 10',
    'start_thread;G1Worker::work 10',
  ]);
});

test('options keep threads, processes, lines and tiers apart', () => {
  const first = (...args) => collapsed(...args, '--to', '15ms', shop);
  assert.match(first('--threads')[0], /^\[main tid=11\];shop.Main.main;/);
  assert.match(first('--processes')[0], /^\[java pid=10\];shop.Main.main;/);
  assert.deepEqual(first('--lines'),
    ['shop.Main.main:10;shop.Cart.total:21;shop.Item.price:5 30']);
  assert.deepEqual(first('--tiers'),
    ['shop.Main.main [interpreter];shop.Cart.total [c2 osr];shop.Item.price [c2 inlined] 30']);
});

test('filters and metrics select alike in every format', () => {
  for (const [args, expected] of [
    [[], 100],
    [['-e', 'Page-Faults'], 7],
    [['--thread', 'gc*'], 12],
    [['--thread', '12', '--thread', 'MAIN'], 75],
    [['--process', 'helper'], 25],
    [['--pid', '10', '--thread', '12'], 12],
    [['--from', '20ms', '--to', '50ms'], 20],
  ]) {
    assert.equal(total(...args), expected);
    const selves = table(...args, shop).map((row) => parseInt(row.split(' ')[1]) || 0);
    assert.equal(sum(selves), expected);
    const { profiles } = JSON.parse(output('export', '-f', 'SpeedScope', ...args, shop));
    assert.equal(sum(profiles.flatMap(({ weights }) => weights)), expected);
  }
  assert.equal(total('--metric', 'NS'), 100e6);
});

test('the table counts a recursion once, and says what it leaves out', () => {
  assert.ok(table(shop).includes('3.00% 3 13.00% 13  shop.Tree.walk'));
  assert.deepEqual(table('--sort', 'total', '-n', '2', shop).map((row) => row.trim()), [
    '- - 60.00% 60  shop.Main.main',
    '10.00% 10 45.00% 45  shop.Cart.total',
    '... 14 more (-n 0 shows all)',
  ]);
});

test('a tree goes down from the roots, or up from a function', () => {
  assert.deepEqual(table('--tree', '--min-percent', '30', shop).slice(0, -1), [
    '- - 60.00% 60  shop.Main.main',
    '10.00% 10 45.00% 45    shop.Cart.total',
    '30.00% 30 30.00% 30      shop.Item.price',
  ]);
  assert.deepEqual(table('--callers', 'item.price', '--depth', '2', shop).slice(0, -1), [
    '40.00% 40  shop.Item.price',
    '30.00% 30    shop.Cart.total',
    '10.00% 10    shop.Tree.walk',
  ]);
});

test('no output holds a control character of a name', () => {
  for (const args of [['report', '--threads'], ['report', '--tree', '--threads'], ['dump'],
    ['report', '--view', 'tprof'], ['report', '--view', 'annotate', 'onerror'],
    ['dump', '--json'], ['export', '-f', 'collapsed', '--threads'], ['export', '-f', 'speedscope']]) {
    const text = output(...args, shop);
    assert.match(text, /😀/);
    assert.doesNotMatch(text.replaceAll('\n', ''), /\p{Cc}/u);
  }
});

test('a stack of 100,000 frames stays whole in every view', () => {
  const recursion = `main;${'recurse;'.repeat(99_999)}recurse`;
  assert.deepEqual(collapsed(deep), [`${recursion} 1`, `${recursion};leaf 3`]);
  assert.match(output('report', deep), /25.00% +1 +100.00% +4 +recurse/);
  assert.equal(lines(output('report', '--tree', deep)).at(-1).split('+')[1], '100000   leaf');
  assert.match(output('report', '--callers', 'leaf', deep), /main\n$/);
});

test('a report of wall splits the samples by state', () => {
  const report = output('report', '-e', 'wall', '--threads', waiting);
  assert.match(report, /^States +90 running \(22.50%\), 10 runnable .* 240 sleeping .* 60 disk/m);
  assert.match(report, /samples +running +runnable +sleeping +disk +Function$/m);
  assert.match(report, /50.00% +200 +45.0% +5.0% +50.0% +- +\[main tid=11\]$/m);
  assert.doesNotMatch(report, /CPU time|stopped/);
  assert.match(report, /^Events +sched, cpu, wall \(shown\); .*'pinspect report -e sched'$/m);
  assert.match(output('report', waiting), /^Events +sched, cpu \(shown\), wall;/m);
});

test('--state and a range select from wall', () => {
  const selected = (...args) => collapsed(...args, waiting).sort();
  assert.deepEqual(selected('--state', 'Running, disk'), ['main;compute 90', 'start;read 60']);
  assert.deepEqual(selected('--state', 'waiting', '--thread', 'main'),
    ['main;compute 10', 'main;poll 100']);
  assert.deepEqual(selected('-e', 'wall', '--from', '1205ms', '--to', '1505ms', '--metric', 'ns'),
    ['main;poll 300000000', 'start;nap 200000000', 'start;read 100000000']);
  assert.match(output('report', '--state', 'disk', '--state', 'stopped', waiting),
    /^Selected +60 samples \(15.0%\), state disk or stopped: 60 disk/m);
  assertFails(['report', '--state', 'running', shop], 1, /cpu has no thread states/);
  for (const list of ['', 'running,asleep', 'run']) {
    assertFails(['report', '--state', list, waiting], 2, /unknown state/);
  }
});

test('a report of sched gives the times of each thread', () => {
  const rows = (...args) => lines(output('report', '-e', 'sched', ...args, waiting)
    .replace(/^[^]*?Their time.*\n/, '')).map((line) => line.trim().replace(/ +/g, ' '));
  assert.deepEqual(rows(), [
    '900 ms 45.0% 100 ms 5.0% 1 s 50.0% 10 1 3 15 µs [main tid=11]',
    '0 ns 0.0% 0 ns 0.0% 2 s 100.0% 3 0 0 0 ns [idle tid=12]',
    '900 ms 22.5% 100 ms 2.5% 3 s 75.0% 13 1 3 15 µs all 2',
  ]);
  assert.deepEqual(rows('--processes'), [rows()[2].replace('all 2', '[app pid=100]')]);
  assert.equal(rows('-n', '1')[1], '... 1 more (-n 0 shows all)');
  const part = rows('--thread', 'main', '--to', '500ms');
  assert.equal(part[0], '450 ms 90.0% 50 ms 10.0% 0 ns 0.0% 5 0 1 5 µs [main tid=11]');
  assert.match(part.at(-1), /shared out in proportion/);
  assert.match(rows('--process', 'other').at(-1), /No threads: the filters match none/);
  for (const args of [['export', '-f', 'pprof'], ['report', '--tree'], ['report', '--lines']]) {
    assertFails([...args, '-e', 'sched', waiting], 1, /sched has no stacks; 'pinspect report/);
  }
});

test('info and dump have the figures of wall and sched', () => {
  const info = JSON.parse(output('info', '--json', waiting));
  assert.deepEqual(info, {
    ...info,
    running_ns: 900e6, runnable_ns: 100e6, blocked_ns: 3e9, switches: 13, preemptions: 1,
    interrupts: 3, interrupt_ns: 15_000, interval: 1e6, sampled_cpu_ns: 900e6,
  });
  assert.deepEqual(info.events.map(({ samples, states }) => [samples, states]), [[null, null],
    [900, null], [400, { running: 90, runnable: 10, sleeping: 240, disk: 60, stopped: 0 }]]);
  assert.equal(JSON.parse(output('info', '--json', shop)).running_ns, null);

  const dump = output('dump', waiting);
  assert.match(dump, /^5.700000000 100\/11 context_switch cpu=1 state=runnable$/m);
  assert.match(dump, /^5.700000000 100\/11 interrupt duration_ns=5000 cpu=1 kind=timer$/m);
  assert.match(dump, /12 times running_ns=0 runnable_ns=0 blocked_ns=2000000000 switches=3$/m);
});

test('--view tprof divides all ticks in each of its eight sections', () => {
  const [header, ...parts] = output('report', '--view', 'TPROF', shop).split('\n)) ');
  const sections = Object.fromEntries(parts.map((part) => [lines(part)[0],
    lines(part).slice(3).filter(Boolean).map((row) => row.replace(/(\S) +/g, '$1 '))]));
  assert.match(header, /^Processors +unavailable\nTrace time +0.110 s\nMode +time-based\nTotal ticks +100$/m);
  assert.deepEqual(Object.keys(sections), ['Process', 'Process_Module', 'Process_Module_Symbol',
    'Process_Thread', 'Process_Thread_Module', 'Process_Thread_Module_Symbol', 'Module',
    'Module_Symbol']);
  for (const [name, rows] of Object.entries(sections)) {
    for (let depth = 1; depth <= name.split('_').length; depth++) {
      const level = rows.filter((row) => row.search(/\S/) === depth);
      assert.equal(sum(level.map((row) => parseInt(row.trim().slice(4)))), 100, name);
    }
  }
  assert.deepEqual(sections.Process_Thread_Module_Symbol.slice(0, 5), [
    ' PID 75 75.00 java_000a',
    '  TID 63 63.00 main_000b',
    '   MOD 58 58.00 JITCODE',
    '    SYM 40 40.00 shop.Item.price',
    '    SYM 10 10.00 shop.Cart.total',
  ]);
  assert.match(sections.Module_Symbol.join(), /MOD 5 5.00 vmlinux, {2}SYM 5 5.00 vfs_write/);
  assert.match(sections.Module_Symbol.join(), /MOD 2 2.00 NoModule, {2}SYM 2 2.00 NoSymbols/);

  const part = output('report', '--view', 'tprof', '--pid', '10', '--min-percent', '50', shop);
  assert.match(part, /PID +75 100.00 +java_000a\n +TID +63 +84.00 +main_000b\n\n/);
  assert.match(output('report', '--view', 'tprof', '-e', 'page-faults', shop), /event-based/);
});

test('generated code in a recording of format version 1 reads as it always did', () => {
  const code = here('../../fixtures/code.data');
  const dump = output('dump', code);
  assert.match(dump, / session .* processors=2$/m);
  assert.match(dump, / code number=2 machine=62 address=4096 data="480fafc3ebfa"$/m);
  assert.match(dump, / sample weight=30 .* code=2 offset=4$/m);
  assert.match(output('report', '--view', 'annotate', 'total', code),
    /50.00% +50 +1005 +add rax, rbx +Cart.price:5$/m);
});

test('an empty selection says why', () => {
  assert.match(output('report', '--thread', 'nobody', shop), /No samples: the filters match none/);
  assertFails(['export', '-f', 'collapsed', '--from', '1h', shop], 0, /the recording ends before --from/);
});

test('a cut file gives what is intact, with a warning', () => {
  const input = fs.readFileSync(shop).subarray(0, -1);
  const { status, stdout, stderr } = run(['info', '--json', '-'], { input });
  const { complete, samples } = JSON.parse(stdout);
  assert.deepEqual({ status, complete, samples }, { status: 0, complete: false, samples: 82 });
  assert.match(stderr, /^pinspect: warning: standard input: cut short/);
});

test('what cannot be read is a failure that names the cause', (t) => {
  const cwd = scratch(t);
  fs.writeFileSync(join(cwd, 'empty'), '');
  for (const command of [['info'], ['dump'], ['report'], ['export', '-f', 'html']]) {
    assertFails(command, 1, /pinspect.data: No such file/, { cwd });
    assertFails([...command, 'empty'], 1, /empty: the file is empty/, { cwd });
    assertFails([...command, cwd], 1, /this folder holds no recording/);
    assertFails([...command, here('reading.test.js')], 1, /not begin as a pinspect recording/);
  }
  assertFails(['report', '-e', 'wall', shop], 1, /no event 'wall'; it has cpu, page-faults/);
  assertFails(['report', '--metric', 'bytes', shop], 1, /no metric 'bytes'/);
  assertFails(['report', '-e', 'page-faults', '--metric', 'ns', shop], 1, /no metric 'ns'/);
  assertFails(['report', '--view', 'annotate', 'absent', shop], 1, /no sampled function/);
  assertFails(['report', '--callers', 'absent', shop], 1, /no sampled function/);
  assertFails(['report', '--callers', 'shop', shop], 1, /several functions: shop.Main.main, /);
});

test('wrong usage exits with 2', () => {
  for (const [args, message] of [
    [['reprot'], /unknown command 'reprot'/],
    [['export'], /choose a format/],
    [['export', '-f', 'svg'], /unknown format 'svg'/],
    [['export', '-f'], /-f needs a value/],
    [['info', '--jsn'], /unknown option --jsn/],
    [['info', '--json=1'], /--json takes no value/],
    [['dump', '--since', 'teatime', shop], /--since: 'teatime' is not a time/],
    [['report', '--metric', 'joy'], /unknown metric/],
    [['report', '--pid', 'java'], /not a number/],
    [['report', '--from', '3'], /units/],
    [['report', '--to', '1s', '--from', '2s'], /later than --from/],
    [['report', '--threads', '--processes'], /choose one/],
    [['report', '--tree', '--callers', 'main'], /choose one/],
    [['report', '--tree', '-n', '3'], /not for a tree/],
    [['report', '--depth', '3'], /needs --tree/],
    [['report', '--view', 'pie'], /unknown view 'pie'/],
    [['report', '--view', 'tprof', '--tree'], /choose one/],
    [['report', '--view', 'tprof', '--threads'], /not for --view tprof/],
    [['report', '--view', 'annotate'], /needs the name of a function/],
    [['report', '--view', 'annotate', '--metric', 'ns', 'main'], /counts ticks/],
    [['report', '--binary', 'a.out'], /needs --view annotate/],
    [['report', '--tree', '--min-percent', 'nan'], /from 0 to 100/],
  ]) assertFails(args, 2, message);
});

test('an export never replaces its recording, under any name', (t) => {
  const cwd = scratch(t);
  fs.copyFileSync(shop, join(cwd, 'pinspect.data'));
  fs.symlinkSync('pinspect.data', join(cwd, 'soft'));
  fs.linkSync(join(cwd, 'pinspect.data'), join(cwd, 'hard'));
  for (const name of ['pinspect.data', 'soft', 'hard']) {
    assertFails(['export', '-f', 'html', '-o', name], 1, /is the recording itself/, { cwd });
  }
  assert.deepEqual(fs.readFileSync(join(cwd, 'pinspect.data')), fs.readFileSync(shop));
});

test('an export replaces a file only when it succeeds', (t) => {
  const folder = scratch(t);
  const out = join(folder, 'out');
  fs.writeFileSync(out, 'precious', { mode: 0o600 });

  assertFails(['export', '-f', 'html', '-e', 'wall', '-o', out, shop], 1, /no event/);
  const limited = spawnSync('sh', ['-c', 'ulimit -f 1; exec "$@"', 'sh',
    pinspect, 'export', '-f', 'html', '-o', out, shop], { encoding: 'utf8' });
  assert.match(limited.stderr, /cannot write .*out: File too large/);
  assert.equal(limited.status, 1);
  assert.deepEqual(fs.readdirSync(folder), ['out']);
  assert.equal(fs.readFileSync(out, 'utf8'), 'precious');

  fs.symlinkSync('out', join(folder, 'link'));
  assert.deepEqual(collapsed('-o', join(folder, 'link'), shop), []);
  assert.deepEqual(lines(fs.readFileSync(out, 'utf8')), collapsed(shop));
  assert.equal(fs.statSync(out).mode & 0o777, 0o600);
});

test('a failed write is reported', (t) => {
  const full = fs.openSync('/dev/full', 'w');
  t.after(() => fs.closeSync(full));
  for (const command of [['info'], ['dump'], ['report', '--tree'], ['export', '-f', 'collapsed']]) {
    assertFails([...command, deep], 1, /No space left/, { stdio: ['ignore', full, 'pipe'] });
  }
  assertFails(['export', '-f', 'html', '-o', '/dev/full', shop], 1, /No space left/);
});
