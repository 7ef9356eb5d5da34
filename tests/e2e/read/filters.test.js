// The filters of frames, grouping, names, and the formats of `report`; also `top`.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { before, test } from 'node:test';
import { fileWith, needsPerf, pinspect, program, succeed } from '../support/harness.js';
import { recordRequests } from '../support/made_recording.js';
import { sum } from '../support/profile.js';
import { reportOf } from '../support/same_figures.js';

const shop = fileWith(['a.Main.run;a.Cart.add;java.util.Map.put;java.util.Map.grow 5', 'a.Main.run;a.Tree.walk;a.Tree.visit;a.Tree.walk;a.Cart.add 3', 'b.Log.flush 2'].join('\n'));
const collapsed = (...args) => succeed([pinspect, 'export', '-f', 'collapsed', ...args]).stdout.replace(/\b[ab]\.|java\.util\./g, '').trim().split('\n').sort();
const selves = (...args) => Object.fromEntries(reportOf(...args).rows.filter(({ self }) => self).map(({ name, self }) => [name, self]));
let requests;

before(() => (requests = recordRequests()));

test('each filter makes of the stacks what it says', () => {
  const cases = {
    '--focus a.Cart.add': ['Cart.add 3', 'Cart.add;Map.put;Map.grow 5'],
    '--focus a.Tree.* --focus *.add': ['Cart.add 3'],
    '--exclude a.Cart.*': ['Log.flush 2'],
    '--hide a.*': ['Log.flush 2', 'Map.put;Map.grow 5', '[hidden] 3'],
    '--my-code --focus a.Cart.add': ['Cart.add 8'],
    '--fold java.util --exclude a.Tree.walk': ['Log.flush 2', 'Main.run;Cart.add;Map.put 5'],
    '--fold-recursion --focus a.Tree.walk': ['Tree.walk;Cart.add 3'],
  };
  for (const [options, expected] of Object.entries(cases)) assert.deepEqual(collapsed(...options.split(' '), shop), expected, options);
});

test('samples are summed by package, class, pool and program', () => {
  assert.deepEqual(selves('--group-by', 'package', shop), { 'java.util': 5, 'a': 3, 'b': 2 });
  assert.deepEqual(selves('--group-by', 'class', shop), { 'java.util.Map': 5, 'a.Cart': 3, 'b.Log': 2 });
  const roots = (...options) => collapsed(...options, requests.file).map((line) => [line.split(';')[0], Number(line.split(' ').at(-1))]);
  const weight = (root, ...options) => sum(roots(...options).filter(([name]) => name === root).map(([, samples]) => samples));
  const workers = reportOf('--thread', 'worker-*', requests.file).total;
  assert.equal(weight('[worker-*]', '--group-by', 'pool'), workers);
  assert.equal(weight('[spin]', '--group-by', 'program'), reportOf('--process', 'spin', requests.file).total);
  assert.equal(reportOf('--exclude-thread', 'worker-*', requests.file).total + workers, reportOf(requests.file).total);
});

test('reports are short by default, options give the rest, and exports stay whole', () => {
  const names = (...options) => reportOf('--thread', 'worker-*', ...options, requests.file).rows.map(({ name }) => name).join('\n');
  assert.match(names(), /^Requests\$\$Lambda\.run$/m);
  // It stays in a stack that is partial, or that ends in it.
  const percentInRun = (...options) => reportOf('--thread', 'worker-*', ...options, requests.file).rows
    .find(({ name }) => name === 'java.lang.Thread.run')?.total_percent ?? 0;
  assert.ok(percentInRun() < 5 && percentInRun('--full-stacks') > 90, `${percentInRun()}% and ${percentInRun('--full-stacks')}%`);
  assert.match(names('--full-names'), /^Requests\$\$Lambda.*0x[\da-f]+\.run$/m);
  assert.deepEqual(names('--signatures').match(/^Requests.work.*/gm).sort(), ['Requests.work(String)', 'Requests.work(int)']);
  assert.ok(requests.stacks('java.lang.Thread.run', /Lambda.*0x/).length > 0);
  assert.deepEqual(['alloc', 'lock'].map((event) => reportOf('-e', event, requests.file).metric), ['bytes', 'ns']);

  const short = {
    'std::vector<std::pair<int, long>, std::allocator<int> >::push_back': 'std::vector::push_back',
    '(anonymous namespace)::Sum<3>::operator<<': 'Sum::operator<<',
    'hash<char>': 'hash',
    '<alloc::vec::Vec<T> as core::ops::drop::Drop>::drop': '<Vec as Drop>::drop',
    'core::ptr::drop_in_place::<app::Node>': 'core::ptr::drop_in_place',
    'a.B.<init>': 'a.B.<init>',
    '<b>odd<i>': '<b>odd<i>',
  };
  for (const [name, expected] of Object.entries(short)) assert.deepEqual(selves(fileWith(`${name} 1`)), { [expected]: 1 });
});

test('a pattern that matches nothing is told of', () => {
  const { stderr } = succeed([pinspect, 'report', '--exclude', 'Cart.add', '--hide', 'a.Cart.add', '--fold', 'java.utl', '--exclude-thread', 'none', shop]);
  assert.deepEqual(stderr.match(/--\S+ '\S+'(?= matches no)/g), ["--exclude 'Cart.add'", "--fold 'java.utl'", "--exclude-thread 'none'"]);
});

test('the waiters and holders of a lock follow the filters', () =>
  assert.match(requests.read('report', '-e', 'lock', '--from', '100ms', '--thread', 'worker-*', '--my-code'),
    /waiting for java.lang.Object( #\d+ of process \d+)?\n {2}waited in .* {2}Requests.reserve < Requests.serve < [^<]*\n[^]*held in .* {2}Requests.submit < Requests.main\n/));

test('callees are a tree down from one function', () =>
  assert.match(succeed([pinspect, 'report', '--callees', 'Cart.add', shop]).stdout, /8 {2}a.Cart.add\n.* 5 {4}java.util.Map.put\n.* 5 {6}java.util.Map.grow\n$/));

test('names stay text in a spreadsheet', () => {
  const { stdout } = succeed([pinspect, 'report', '-f', 'csv', fileWith('=1+1 4\n@a,"b" 3\n-c 2\n+d 1')]);
  assert.deepEqual(stdout.trim().split(/\r?\n/).slice(1).map((row) => /^"(?:[^"]|"")*"/.exec(row)[0]), [`"'=1+1"`, `"'@a,""b"""`, `"'-c"`, `"'+d"`]);
});

test('top shows a running process, and on a terminal its callers', needsPerf, async () => {
  const child = spawn(program('spin'), ['600000']);
  try {
    const top = [pinspect, 'top', '-p', `${child.pid}`];
    assert.match(succeed([...top, '--iterations', '2']).stdout, /Function\n.* spin {2}\(spin\)/);

    const terminal = spawn('script', ['-qec', top.join(' '), '/dev/null']);
    const steps = [[/spin {2}\(spin\)/, '\r'], [/callers\b[^]*\n.* {4}main/, 'q']];
    let screen = '';
    terminal.stdout.on('data', (text) => {
      screen += text;
      if (!steps[0]?.[0].test(screen)) return;
      screen = '';
      terminal.stdin.write(steps.shift()[1]);
    });
    const timer = setTimeout(() => terminal.kill(), 60_000);
    assert.deepEqual([(await once(terminal, 'close'))[0], steps.length], [0, 0], screen);
    clearTimeout(timer);
  } finally {
    child.kill();
  }
});
