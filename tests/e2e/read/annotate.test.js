// report --view annotate, against what the programs know and what binutils read.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { allJdks, inProject, java, needsPerf, newFolder, program, succeed } from '../support/harness.js';
import { assertNear, record, sum } from '../support/profile.js';

const SOURCE = inProject('tests/programs/hot_lines.c');
const JAVA_SOURCE = inProject('tests/workloads/truth/CpuSplit.java');

const count = (text) => Number(text?.replaceAll(',', '') ?? 0);
const ticksOf = (rows) => sum(rows.map((row) => row.ticks));
const lineWith = (file, text) =>
  1 + fs.readFileSync(file, 'utf8').split('\n').findIndex((line) => line.includes(text));

/** The whole annotation: its own lines, and the instructions of each copy of the code. */
function annotate(profile, name, ...options) {
  const text = profile.read('report', '--view', 'annotate', '-n', '0', ...options, name);
  const [, headline, ...parts] = text.split('\n\n');
  const table = parts[0]?.includes('Line, then') ? parts.shift() : '';
  const instruction = /^(?: *[\d.]+% +([\d,]+))? +\+?([\da-f]+) {2}(\S.*?)(?: {2,}(\S.*))?$/gm;
  return {
    text,
    ticks: count(/has ([\d,]+) tick/.exec(headline)[1]),
    lines: [...table.matchAll(/^ *[\d.]+% +([\d,]+) {2}\S+:(\d+)(?: {4}(.*))?$/gm)]
      .map(([, ticks, line, source]) => ({ ticks: count(ticks), line: Number(line), source })),
    bodies: parts.map((part) => ({
      title: part.split('\n')[0],
      rows: [...part.matchAll(instruction)].map(([, ticks, address, code, place]) =>
        ({ ticks: count(ticks), address: parseInt(address, 16), code, place })),
    })),
  };
}

/** The instructions that objdump finds, as { address, code }. */
const objdump = (...args) =>
  [...succeed(['objdump', '-M', 'intel', '--no-show-raw-insn', ...args]).stdout
    .matchAll(/^ *([\da-f]+):\t(.*)/gm)]
    .map(([, address, code]) => ({ address: parseInt(address, 16), code }));

/** The two name some conditions, moves and no-ops differently. */
const operation = ({ address, code }) =>
  [address, /nop|xchg +ax,ax/.test(code) ? 'nop' : code.replace(/^(j|mov)\w+/, '$1').split(' ')[0]];

let recorded;
/** A recording of a copy of hot_lines, which is back in its place at each call. */
function hotLines() {
  const copy = recorded?.copy ?? join(newFolder(), 'hot_lines');
  fs.rmSync(copy, { force: true });
  fs.copyFileSync(program('hot_lines'), copy);
  recorded ??= Object.assign(record({ interval: 0.5 }, [copy]), { copy });
  return recorded;
}

test('each line has the share that the program measured', () => {
  const profile = hotLines();
  const { lines, ticks } = annotate(profile, 'two_lines');
  const total = sum(profile.truth.map(([, ms]) => ms));
  assert.equal(profile.truth.length, 2);
  for (const [index, [name, ms]] of profile.truth.entries()) {
    assert.equal(lines[index].line, lineWith(SOURCE, `/* ${name} */`));
    assert.match(lines[index].source, new RegExp(`^${name} \\+= burn`));
    assertNear(lines[index].ticks / ticks, ms / total, 0.1, `share of ${name}`);
  }
});

test('instructions, lines and ticks agree with objdump, addr2line and the samples', () => {
  const profile = hotLines();
  for (const name of ['two_lines', 'divisions']) {
    const [{ rows }] = annotate(profile, name).bodies;
    assert.deepEqual(rows.map(operation),
      objdump(`--disassemble=${name}`, profile.copy).map(operation));

    const addresses = rows.map(({ address }) => address.toString(16));
    assert.deepEqual(rows.map(({ place }) => place.split(' ')[0]),
      succeed(['addr2line', '-s', '-e', profile.copy, ...addresses]).stdout.match(/^\S+/gm));

    const samples = profile.records('sample').map(({ weight, frames }) =>
      ({ ticks: weight, ...frames.findLast(({ inlined }) => !inlined) })).filter((leaf) => leaf.name === name);
    assert.equal(ticksOf(rows), ticksOf(samples));
    for (const { address, ticks } of rows)
      assert.equal(ticks, ticksOf(samples.filter((leaf) => leaf.address + leaf.offset === address)));
  }
  assert.match(annotate(profile, 'two_lines').text, /call 0x\w+ <clock_gettime@plt> +work.h:\d+ in cpu_ms/);
});

test('the ticks are in the loop, and many at the slow instruction or the one after it', () => {
  const { ticks, text, bodies: [{ rows }] } = annotate(hotLines(), 'divisions');
  const slow = rows.findIndex(({ code }) => code.startsWith('div '));
  const end = rows.findIndex(({ code }, i) => i > slow && code.startsWith('j'));
  const start = rows.findIndex(({ address }) => address === Number(rows[end].code.split(' ')[1]));
  assert.ok(start > 0 && ticksOf(rows.slice(start, end + 1)) > 0.95 * ticks, text);
  // Some CPUs finish a few more instructions before they take an interrupt.
  assert.ok(ticksOf(rows.slice(slow, slow + 2)) > 0.15 * ticks, text);
  assert.equal(rows[slow].place, `hot_lines.c:${lineWith(SOURCE, 'UINT64_MAX /')}`);
});

test('a file that is not the recorded one is not used, and the ticks stay', () => {
  const profile = hotLines();
  const { ticks } = annotate(profile, 'divisions');
  for (const [replace, message] of [
    [() => {}, /hot_lines is gone/],
    [() => fs.copyFileSync(program('jit'), profile.copy), /hot_lines has changed: its build id/],
    [() => fs.writeFileSync(profile.copy, 'text'), /hot_lines: not an ELF file/],
    [() => succeed(['mkfifo', profile.copy]), /hot_lines is not a regular file/],
  ]) {
    fs.rmSync(profile.copy, { force: true });
    replace();
    const { text, bodies: [{ rows }] } = annotate(profile, 'divisions');
    assert.match(text, message);
    assert.ok(rows.every(({ code }) => code === '?'), text);
    assert.equal(ticksOf(rows), ticks);
  }
  assert.match(annotate(profile, 'divisions', '--binary', program('hot_lines')).text, / div /);
  assert.match(annotate(profile, 'divisions', '--binary', program('jit')).text, /jit has changed/);
});

test('a stripped file has instructions, and lines if its debug file is there', () => {
  const profile = hotLines();
  const { lines, bodies } = annotate(profile, 'divisions');
  const debug = `${profile.copy}.debug`;
  succeed(['objcopy', '--only-keep-debug', '--compress-debug-sections', profile.copy, debug]);
  succeed(['objcopy', '--strip-all', `--add-gnu-debuglink=${debug}`, profile.copy]);
  assert.deepEqual(annotate(profile, 'divisions').lines, lines);

  fs.rmSync(debug);
  const bare = annotate(profile, 'divisions');
  assert.match(bare.text, /No source lines: it has no debug information/);
  assert.deepEqual(bare.bodies[0].rows.map(operation), bodies[0].rows.map(operation));
});

test('without a build id, and for source text, a newer file is not trusted', () => {
  const cwd = newFolder();
  const source = 'int main(void) {\r\n\tfor (volatile int i = 0; i < 100000000; i++);\r\n}\r\n';
  const later = (name) => fs.utimesSync(join(cwd, name), 0, Date.now() / 1000 + 3600);
  fs.writeFileSync(join(cwd, 'loop.c'), source);
  succeed(['cc', '-g', '-Wl,--build-id=none', '-o', 'loop', 'loop.c'], { cwd });
  const profile = record({}, [join(cwd, 'loop')]);

  assert.equal(annotate(profile, 'main').lines[0].source, source.split('\r\n')[1].trim());
  later('loop.c');
  assert.match(annotate(profile, 'main').text, /loop.c:2\n.*loop.c is newer than the program/);
  later('loop');
  assert.match(annotate(profile, 'main').text, /no build id, and is newer than the recording/);
});

test('the vDSO is disassembled', () => {
  const profile = record({}, [program('vdso')]);
  const [, name] = /(\S*\[vdso\]\+\w+|\S+(?= {2}\(\[vdso\]\)))/.exec(profile.read('report'));
  const { text, bodies: [{ rows }] } = annotate(profile, name);
  assert.ok(rows.length > 0 && rows.every(({ code }) => /^[a-z]/.test(code)), text);
});

for (const [engine, options] of [['timer', {}], ['outside', needsPerf]]) {
  test(`code that a perf map names is kept and disassembled [${engine}]`, options, () => {
    const profile = record({ engine }, [program('jit')]);
    fs.rmSync(profile.stdout.trim());
    const { ticks, bodies: [{ rows }] } = annotate(profile, 'count down');
    assert.deepEqual(rows.map(({ code }) => code), ['push rbp', 'mov rbp, rsp', 'dec rdi',
      `jnz 0x${rows[2].address.toString(16)}`, 'pop rbp', 'ret']);
    assert.ok(ticksOf(rows.slice(2, 4)) > 0.95 * ticks);
  });
}

test('--jit-code none keeps no code', () => {
  const profile = record({ options: ['--jit-code', 'None'] }, [program('jit')]);
  fs.rmSync(profile.stdout.trim());
  assert.equal(profile.info().code_bytes, 0);
  assert.match(annotate(profile, 'count down').text, /No instructions: the recording does not say/);
});

for (const jdk of allJdks) {
  test(`compiled Java has its instructions and lines by default [${jdk.name}]`, () => {
    const profile = record({}, java(jdk, '-Xbatch', 'CpuSplit', '1'));
    const middle = annotate(profile, 'CpuSplit.middle');
    const loop = lineWith(JAVA_SOURCE, 'static long middle') + 1;
    assert.ok(ticksOf(middle.lines.filter(({ line }) => line === loop || line === loop + 1)) >
      0.9 * middle.ticks, middle.text);

    // The loop shifts by 29, and multiplies; that of CpuSplit.small shifts by 31.
    const { rows } = middle.bodies[0];
    assert.ok(rows.some(({ code }) => /^shr .*0x1d$/.test(code)), middle.text);
    assert.ok(!rows.some(({ code }) => /^shr .*0x1f$/.test(code)), middle.text);
    assert.ok(rows.some(({ code }) => code.startsWith('imul')), middle.text);

    // Decoded from its start, the code has an instruction at each tick.
    const file = join(newFolder(), 'code');
    const kept = profile.records('code').findLast(({ address }) => address === rows[0].address);
    fs.writeFileSync(file, Buffer.from(kept.data, 'hex'));
    const theirs = objdump('-D', '-b', 'binary', '-m', 'i386:x86-64',
      `--adjust-vma=${kept.address}`, file);
    const hot = rows.filter(({ ticks }) => ticks > 0);
    assert.deepEqual(hot.map(({ address }) => address),
      theirs.map(({ address }) => address).filter((at) => hot.some((row) => row.address === at)));

    const leaf = annotate(profile, 'CpuSplit.leaf');
    const first = lineWith(JAVA_SOURCE, 'static long leaf');
    assert.match(leaf.text, /^Inlined in CpuSplit.\w+ \[c2/m);
    assert.ok(leaf.lines.length > 8 &&
      leaf.lines.every(({ line }) => line > first && line <= first + 16), leaf.text);
    const [, self] = /([\d,]+) +[\d.]+% +[\d,]+ +CpuSplit.leaf$/m.exec(profile.read('report'));
    assert.equal(leaf.ticks, count(self));
  });
}

test('--jit-code all keeps each piece that has a sample, stubs too, and once', () => {
  const profile = record({ options: ['--jit-code', 'all'] }, java(allJdks.at(-1), 'Stubs'));
  const sizes = new Map(profile.records('code').map(({ number, data }) => [number, data.length / 2]));
  const samples = profile.records('sample').filter(({ code }) => code);
  assert.equal(sum([...sizes.values()]), profile.info().code_bytes);
  assert.deepEqual(samples.filter(({ code, offset }) => !(offset < sizes.get(code))), []);
  assert.ok(samples.some(({ frames }) => frames.at(-1).kind === 'stub'));
});
