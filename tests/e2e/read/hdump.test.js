// `pinspect hdump` on dumps of a heap whose contents are known.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { visualVm, visualVmJar } from './visualvm.js';
import {
  allJdks, java, jdks, needs, newFolder, pinspect, run, scratch, startUntilReady, succeed,
} from '../support/harness.js';

const hdump = (...args) => JSON.parse(succeed([pinspect, 'hdump', '--json', ...args]).stdout);
const rowOf = (heap, name) => heap.classes.find((row) => row.class === name);
const fields = (finding) => finding.path.slice(1).map((step) => step.field ?? step.index);

// Between the dumps, sessions grow by more than anything else.
const [first, second] = ['first.hprof', 'second.hprof'].map((name) => join(scratch, name));
succeed(java(jdks[0], '-Xmx200m', 'Leaks', 'sessions=10000', 'listeners=2000', 'links=20000',
  'orders=2000', `dump=${first}`, 'sessions=5000', 'watchers=100', 'loaders=1',
  `dump=${second}`));

test('a planted leak is the first finding, with its path and contents', () => {
  const [leak] = hdump(first).findings;
  assert.deepEqual([leak.root, leak.path[0].class, ...fields(leak)],
    ['permanent class', 'Leaks', 'sessions', 'table']);
  assert.deepEqual(leak.contents[0], { class: 'byte[]', objects: 10000, bytes: 10000 * 216 });
  assert.match(succeed([pinspect, 'hdump', first]).stdout,
    /^1\. java\.util\.HashMap\$Node\[\] of 16,384 retains .*\n(.*\n)+ +\.sessions -> java/m);
});

test('objects with two holders, and a long list, are findings too', () => {
  const { findings } = hdump('--findings', '10', first);
  const of = (name) => findings.find(({ path }) => path.at(-1).class === name);
  assert.deepEqual([of('Leaks$Listener').objects, of('Leaks$Listener').retained],
    [2000, 2000 * (16 + 416)]);
  assert.deepEqual([fields(of('Leaks$Link')), of('Leaks$Link').retained], [['chain'], 20000 * 16]);
});

test('two dumps give the growth of classes and findings', () => {
  const heap = hdump(first, second);
  const { objects_growth, bytes_growth, retained_growth } = rowOf(heap, 'Leaks$Session');
  assert.deepEqual([objects_growth, bytes_growth, retained_growth], [5000, 5000 * 24, 5000 * 240]);
  assert.deepEqual(fields(heap.findings[0]), ['sessions', 'table']);
  // A weak reference is no second holder.
  assert.equal(heap.findings[0].contents[0].objects, 15000);
  assert.ok(heap.findings[0].retained_growth >= 5000 * 240);
  assert.equal(heap.findings[0].retained_growth,
    heap.findings[0].retained - hdump(first).findings[0].retained);
  assert.match(succeed([pinspect, 'hdump', first, second]).stdout,
    / \+5,000 +\+120,000 +\+1,200,000 {2}Leaks\$Session/);
  assert.match(succeed([pinspect, 'hdump', second, first]).stderr, /first dump is the later one/);
});

test('an instance keeps its class loader', () => {
  const [loader] = hdump('--class', 'java/net/URLClassLoader', second).findings;
  assert.deepEqual(fields(loader), ['plugin', '<class>', '<loader>']);
});

test('a class or an object can be asked for, and classes can be ordered', () => {
  const [settings] = hdump('--class', 'Leaks$Settings', first).findings;
  assert.deepEqual([fields(settings), settings.retained], [['SETTINGS'], 16 + 8016]);
  assert.deepEqual(hdump('--object', settings.path.at(-1).id, first).findings, [settings]);
  assert.deepEqual(hdump('--sort', 'Objects', '-n', '1', first).classes.map((row) => row.objects),
    [Math.max(...hdump(first).classes.map((row) => row.objects))]);
  for (const [status, message, ...args] of [
    [1, /no instance of 'Nothing'/, '--class', 'Nothing', first],
    [1, /no object at 0x8/, '--object', '8', first],
    [2, /--sort: 'age' is not bytes, objects or retained/, '--sort', 'age', first],
    [2, /give one dump/],
  ]) {
    const result = run([pinspect, 'hdump', ...args]);
    assert.equal(result.status, status);
    assert.match(result.stderr, message);
  }
});

test('counts and retained sizes agree with VisualVM',
  needs(existsSync(visualVmJar), 'VisualVM is not installed'), () => {
    const lines = succeed(visualVm(jdks[0], first, '-XX:TieredStopAtLevel=1')).stdout
      .trim().split('\n').map((line) => line.split(' '));
    const heap = hdump(first);
    // To VisualVM, classes are no instances of java.lang.Class.
    const classes = lines.filter(([kind, name]) => kind === 'class' && name !== 'java.lang.Class');
    assert.ok(classes.length > 200);
    for (const [, name, ...figures] of classes) {
      const row = rowOf(heap, name);
      const [objects, bytes, retained] = figures.map(Number);
      // Nor does it know of the fields that the JVM adds.
      const hidesFields = /^java\.lang\.(Thread|Module|invoke\.(MemberName|ResolvedMethodName|MethodHandleNatives\$CallSiteContext))$/;
      assert.deepEqual([name, row.objects, row.bytes], [name, objects, hidesFields.test(name) ? Math.max(bytes, row.bytes) : bytes]);
      if (name.startsWith('Leaks')) assert.equal(row.retained, retained, name);
    }
    const largest = lines.filter(([kind, name]) => kind === 'object' && name !== 'java.lang.Class');
    assert.ok(largest.length >= 5);
    for (const [, name, id, retained] of largest.slice(0, 5)) {
      assert.equal(hdump('--object', id, first).findings[0].retained, Number(retained), name);
    }
  });

const newest = jdks.at(-1);
for (const flags of [
  ['-XX:+UseZGC'],
  ['-XX:ObjectAlignmentInBytes=16', ...newest.version >= 25 ? ['-XX:+UseCompactObjectHeaders'] : []],
]) {
  test(`a gzipped dump of jcmd has the JVM's own sizes [${flags.join(' ')}]`, async () => {
    const file = join(newFolder(), 'heap.gz');
    const jvm = await startUntilReady(java(newest, '-Xmx200m', ...flags, 'Leaks', 'orders=3000', 'wait'));
    const jcmd = (...args) =>
      succeed([join(newest.home, 'bin/jcmd'), String(jvm.programPid), ...args]).stdout;
    const histogram = jcmd(`GC.heap_dump -gz=1 ${file}\nGC.class_histogram`);
    await jvm.finish();
    const heap = hdump(file);
    for (const [name, spelling] of [
      ['Leaks$Order', 'Leaks\\$Order'], ['java.util.LinkedHashMap$Entry', 'java.util.LinkedHashMap\\$Entry'],
    ]) {
      const [, objects, bytes] = new RegExp(`(\\d+) +(\\d+) +${spelling}\\s`).exec(histogram);
      assert.equal(rowOf(heap, name).bytes / rowOf(heap, name).objects, bytes / objects, name);
    }
    assert.equal(fields(heap.findings[0])[0], 'orders');
    const [reader] = hdump('--class', 'java.io.BufferedReader', file).findings;
    assert.equal(reader.root, 'local variable');
    assert.match(`${reader.root_class}.${reader.root_method}`, /^(Leaks|java\.io\.BufferedReader)\.\w+$/);
  });
}

for (const jdk of allJdks) {
  for (const flag of ['-XX:+UseCompressedOops', '-XX:-UseCompressedOops',
    ...jdk.version >= 25 ? ['-XX:+UseCompactObjectHeaders'] : []]) {
    test(`fields are laid out as the JVM does it [${jdk.name}] [${flag}]`, () => {
      const file = join(newFolder(), 'heap.hprof');
      const opens = jdk.version > 8 ? ['--add-opens=java.base/java.util.concurrent.atomic=ALL-UNNAMED'] : [];
      const { stdout } = succeed(java(jdk, '-Xmx64m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', ...opens, flag,
        'FieldLayouts', file));
      const heap = hdump(file);
      const rows = [...stdout.matchAll(/ 1 +(\d+) +(\[*)L?(FieldLayouts\$\w+)/g)];
      assert.equal(rows.length, 12);
      for (const [, bytes, brackets, name] of rows)
        assert.equal(rowOf(heap, name + '[]'.repeat(brackets.length)).bytes, Number(bytes), brackets + name);
      for (const name of ['java.lang.Thread', 'java.util.concurrent.atomic.Striped64$Cell', 'java.net.URLClassLoader']) {
        const [, objects, bytes] = stdout.split('\n').map((line) => line.trim().split(/ +/)).find((row) => row[3] === name);
        assert.equal(rowOf(heap, name).bytes / rowOf(heap, name).objects, bytes / objects, name);
      }
    });
  }
}

test('a file may hold several dumps, joined or under one header', () => {
  const [one, two] = [first, second].map((path) => readFileSync(path));
  const file = join(newFolder(), 'both.hprof');
  const sessions = (...args) => rowOf(hdump(...args), 'Leaks$Session');
  for (const later of [two, two.subarray('JAVA PROFILE 1.0.2\0'.length + 12)]) {
    writeFileSync(file, Buffer.concat([one, later]));
    assert.match(succeed([pinspect, 'hdump', file]).stderr, /holds 2 dumps, and this is the last/);
    assert.deepEqual([sessions(file), sessions(`${file}#1`)], [sessions(second), sessions(first)]);
    assert.equal(sessions(`${file}#1`, `${file}#2`).objects_growth, 5000);
  }
  assert.match(run([pinspect, 'hdump', `${file}#3`]).stderr, /holds only 2 dumps/);
  writeFileSync(file, Buffer.concat([one, two.subarray(0, 1000)]));
  assert.match(run([pinspect, 'hdump', file]).stderr, /both.hprof#1.*cut short/);
  assert.deepEqual(sessions(`${file}#1`), sessions(first));
});

test('an object that lies where an earlier dump had a class is no root', () => {
  const whole = readFileSync(first);
  const file = join(newFolder(), 'moved.hprof');
  const [leak] = hdump(first).findings;
  const loadClass = Buffer.alloc(9 + 24);
  loadClass.writeUInt8(2);
  loadClass.writeUInt32BE(24, 5);
  loadClass.writeBigUInt64BE(BigInt(leak.path.at(-1).id), 13);
  const header = 'JAVA PROFILE 1.0.2\0'.length + 12;
  writeFileSync(file, Buffer.concat([whole.subarray(0, header), loadClass, whole.subarray(header)]));
  assert.deepEqual(hdump(file).findings[0], leak);
});

test('what is not a whole dump gets a message', () => {
  const whole = readFileSync(first);
  const packed = gzipSync(whole, { level: 1 });
  const file = join(newFolder(), 'bad');
  for (const [bytes, message] of [
    [whole.subarray(0, whole.length >> 1), /cut short at byte/],
    [whole.subarray(0, -9), /cut short at byte/],
    [Buffer.from(whole).fill(0xee, whole.length >> 1), /damaged at byte/],
    [packed.subarray(0, -4), /gzip data is cut short/],
    [Buffer.from(packed).fill(0, packed.length - 8), /gzip data is damaged/],
    ['', /is empty/],
    ['some text that is longer than a header', /not a heap dump/],
  ]) {
    writeFileSync(file, bytes);
    const { status, stdout, stderr } = run([pinspect, 'hdump', file]);
    assert.deepEqual([status, stdout], [1, '']);
    assert.match(stderr, message);
  }
  assert.match(run([pinspect, 'hdump', '-'], { input: '' }).stderr, /not a pipe/);
});
