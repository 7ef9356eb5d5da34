// `diff`, on profiles whose true shares are known.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { inProject, newFolder, pinspect, run, succeed } from '../support/harness.js';

const cwd = newFolder();
const shop = inProject('tests/fixtures/version1.data');
let files = 0;

function profile(counts) {
  writeFileSync(join(cwd, `${++files}`), Object.entries(counts).map(([stack, count]) => `${stack} ${count}\n`).join(''));
  return `${files}`;
}

const diff = (...args) => JSON.parse(succeed([pinspect, 'diff', '--json', ...args], { cwd }).stdout);
const changed = (...args) => diff(...args).functions.filter(({ significant }) => significant)
  .map(({ name, change }) => `${name} ${change}`);

test('a change has an interval, and fails the command only above the limit', () => {
  const sides = [profile({ 'main;a;x': 2000, 'main;b': 8000 }), profile({ 'main;a;x': 6000, 'main;b': 14000 })];
  const [{ low, high, ...grown }] = diff(...sides).functions.filter(({ name }) => name === 'x');
  assert.deepEqual(grown, { name: 'x', before: 20, after: 30, change: 10, significant: true });
  assert.ok(low > 7 && low < 9 && high > 11 && high < 13);
  assert.deepEqual(changed('--by', 'total', ...sides).sort(), ['a 10', 'b -10', 'x 10']);

  const { status, stdout, stderr } = run([pinspect, 'diff', ...sides, '--fail-above', '5%'], { cwd });
  assert.equal(status, 1);
  assert.match(stdout, /20.00% +30.00% +\+10.00 +\+\d.\d\d to +\+1\d.\d\d {2}x/);
  assert.match(stderr, /x grew by 10.0 points/);
  succeed([pinspect, 'diff', ...sides, '--fail-above', '11'], { cwd });
  succeed([pinspect, 'diff', profile({ x: 2, b: 8 }), profile({ x: 4, b: 6 }), '--fail-above', '5%'], { cwd });
});

test('several runs a side tell a change from what varies anyway, and judge the whole', () => {
  const runs = (...shares) => shares.map((share) => profile({ a: share * 1000, b: (100 - share) * 1000 }));
  assert.deepEqual(changed(...runs(20, 40, 30), '--vs', ...runs(25, 45, 35)), []);
  assert.deepEqual(changed(...runs(30, 30, 30), '--vs', ...runs(35, 35, 35)).sort(), ['a 5', 'b -5']);
  const [before, after] = [[1000, 1010, 990], [1500, 1510, 1490]].map((counts) => counts.map((a) => profile({ a })));
  const { status, stderr } = run([pinspect, 'diff', '--fail-above=5', ...before, '--vs', ...after], { cwd });
  assert.deepEqual([status, stderr], [1, 'pinspect: the whole grew by 50.0%, more than --fail-above\n']);
});

test('one run a side allows for what the kernel and the JIT do differently in each run', () => {
  const side = (fault, inlined) => profile({ 'fault_[k]': fault, inlined, rest: 10000 - fault - inlined });
  const small = (...args) => changed(...args).filter((change) => !change.startsWith('rest'));
  assert.deepEqual(small(side(200, 400), side(700, 150)), []);
  assert.deepEqual(small(side(15, 400), side(1400, 400)), []);
  assert.deepEqual(small(side(200, 400), side(200, 900)), ['inlined 5']);
  assert.deepEqual(small(side(200, 400), side(200, 400), '--vs', side(700, 400), side(700, 400)), ['fault 5']);
});

test('with one run a side, a call is named if it grew by more than the JIT moves', () => {
  const side = (call) => profile({ 'main;rest': 10000 - 4 * call, ...Object.fromEntries([...'abcd'].map((leaf) => [`main;call;${leaf}_[k]`, call])) });
  const named = (...calls) => diff(...calls.map(side)).subtrees.map(({ name }) => name).filter((name) => name === 'call');
  assert.deepEqual([named(30, 125), named(5, 60), named(30, 200), named(1, 60)], [[], [], ['call'], ['call']]);
});

test('names that differ from run to run are matched', () => {
  const pairs = [
    ['a.B$$Lambda$12/0x0000000800c0b000.run', 'a.B$$Lambda/0x00007f2a3c001a00.run'],
    ['a.C$$Lambda$3/1595428806.get', 'a/C$$Lambda.0x00007f2a3c001c00.get'],
    ['java.lang.invoke.LambdaForm$MH+0x0000000801001400.invoke', 'java.lang.invoke.LambdaForm$MH/0x000000080100aa00.invoke'],
    ['jdk.proxy2.$Proxy17.call', 'jdk.proxy1.$Proxy4.call'],
    ['sun.reflect.GeneratedMethodAccessor7.invoke', 'sun.reflect.GeneratedMethodAccessor31.invoke'],
    ['a.D$$EnhancerBySpringCGLIB$$5f3a9c.pay', 'a.D$$EnhancerBySpringCGLIB$$77e0.pay'],
    ['libc.so.6+0x1234567', 'libc.so.6+0x1234567'], ['libc.so.6+0x7654321', 'libc.so.6+0x7654321'],
  ];
  const { functions } = diff(...[0, 1].map((side) => profile(Object.fromEntries(pairs.map((pair) => [pair[side], 100])))));
  assert.deepEqual(functions.map(({ change }) => change), pairs.map(() => 0));
  assert.equal(functions[0].name, 'a.B$$Lambda.run');
});

test('a recording equals its own exports', () => {
  for (const file of ['shop.pb.gz', 'shop.folded']) {
    succeed([pinspect, 'export', '-o', file, shop], { cwd });
    const differing = diff(shop, file).functions.filter(({ change, name }) => change !== 0 && !name.includes('script'));
    assert.deepEqual(differing, []);
  }
});

test('of 40 noisy trials, few raise a false alarm and nearly all find 5 points', () => {
  let seed = 1;
  const random = () => (seed = seed * 48271 % 2147483647) / 2147483647;
  const normal = () => Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
  // 60 functions of falling size in 5,000 samples. Each varies by 8 % from run to run.
  const sample = (growth) => profile(Object.fromEntries(Array.from({ length: 60 }, (_, i) => {
    const mean = (5000 / 3.7 / (i + 2) + (i === 5 ? growth : 0)) * Math.exp(0.08 * normal());
    return [`f${i}`, Math.round(mean + Math.sqrt(mean) * normal())];
  })));
  const count = (trial) => Array.from({ length: 40 }, trial).filter(Boolean).length;
  assert.ok(count(() => changed(sample(0), sample(0)).length > 0) <= 4);
  assert.ok(count(() => changed(sample(0), sample(275)).some((change) => /^f5 \d/.test(change))) >= 36);
});

test('the format follows from the extension, as for export', () => {
  const one = profile({ a: 1 });
  for (const [name, start] of [['d.HTM', '<!DOCTYPE'], ['d.html', '<!DOCTYPE'], ['d.Json', '{'], ['d.txt', 'Before']]) {
    succeed([pinspect, 'diff', one, one, '-o', name], { cwd });
    assert.ok(readFileSync(join(cwd, name), 'utf8').startsWith(start), name);
  }
});

test('what cannot be compared is refused', () => {
  const one = profile({ a: 1 });
  for (const [args, expected, message] of [
    [[one], 2, /a recording for each side/], [[one, one, one], 2, /put --vs between/],
    [[one, one, '--vs'], 2, /a recording for each side/], [['--fail-above', 'much', one, one], 2, /not a number/],
    [[one, 'absent'], 1, /absent: No such file/], [[shop, shop, '--thread', 'nobody'], 1, /filters match none/],
    [[one, one, '-o', one], 1, /is the recording itself/],
  ]) {
    const { status, stderr } = run([pinspect, 'diff', ...args], { cwd });
    assert.equal(status, expected);
    assert.match(stderr, message);
  }
});

test('the function that changed is named, and not those that pass the change on', () => {
  const chain = 'a.Server.run;org.apache.Filter.one;org.apache.Filter.two;a.Shop.check';
  const compiling = Array.from({ length: 20 }, (_, i) => [`${chain};java.Text.matches;java.Rule.compile;java.Rule.new;java.Rule.compile;java.Rule.part${i}`, 20]);
  const rest = { [chain]: 300, [`${chain};java.Text.matches`]: 2, 'a.Server.run;a.Shop.pay': 20000 };
  const sides = [profile(rest), profile({ ...rest, ...Object.fromEntries(compiling) })];
  const { subtrees, functions } = diff(...sides);
  assert.deepEqual(functions.filter(({ significant }) => significant), []);
  assert.deepEqual(subtrees.map(({ name, under }) => [/^java\.(Rule|Text)/.test(name), under]), [[true, 'a.Shop.check']]);

  const statuses = [sides, [sides[0], sides[0]], [sides[0], 'absent']].map((pair) => run([pinspect, 'diff', '--fail-above', '1', ...pair], { cwd }).status);
  assert.deepEqual(statuses, [1, 0, 2]);
});
