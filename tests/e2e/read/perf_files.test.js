// perf.data and the text of `perf script`, beside `perf report`.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { fileWith, needs, newFolder, pinspect, program, run, succeed } from '../support/harness.js';
import { Profile, weightOf } from '../support/profile.js';

const perf = (args, options) => succeed(['perf', ...args], { env: { ...process.env, PERF_BUILDID_DIR: newFolder() }, ...options }).stdout;
const canRecord = run(['sh', '-c', 'perf record -N -o - true >/dev/null']).status === 0;

function recordWith(...options) {
  const file = join(newFolder(), 'perf.data');
  perf(['record', '-N', '-e', 'cpu-clock:u', '-F', '1000', ...options, '-o', file, '--', program('native_split'), '0.4']);
  return file;
}

function assertLikeReport(file, asPerfData = file) {
  const profile = Object.assign(new Profile(), { file });
  const rows = [...perf(['report', '-i', asPerfData, '--stdio', '--no-children', '-g', 'none', '-F', 'sample,sym']).matchAll(/^ +(\d+) +\[.\] (\S+)/gm)];
  assert.equal(weightOf(profile.stacks()), weightOf(rows.map(([, weight]) => ({ weight: Number(weight) }))));
  for (const name of ['direct', 'compare', 'plugin_a', 'plugin_b'])
    assert.equal(weightOf(profile.stacks().filter(({ names }) => names.at(-1) === name)), Number(rows.find((row) => row[2] === name)[1]), name);
  return profile;
}

describe('perf\'s files', needs(canRecord, 'perf cannot record here'), () => {
  for (const options of [[], ['-g'], ['-g', '-z', '--sample-cpu']])
    test(`perf record ${options.join(' ')} has perf report's counts`, () => void assertLikeReport(recordWith(...options)));

  test('stack copies are unwound, also through a library that was unloaded', () => {
    const profile = assertLikeReport(recordWith('--call-graph', 'dwarf', '-z'));
    profile.assertCalledThrough('_start', 'main', 'run_plugin', 'plugin_a');
    profile.assertCalledThrough('_start', 'main', 'sorter', 'compare');
  });

  test('a member of a sampled group has its counts', () => {
    const file = join(newFolder(), 'perf.data');
    perf(['record', '-N', '-e', '{cpu-clock,page-faults}:Su', '-F', '1000', '-o', file, '--', program('native_split'), '0.4']);
    const counts = [...perf(['script', '-i', file, '-F', 'period,event']).matchAll(/(\d+) +page-faults/g)];
    const ours = [...succeed([pinspect, 'export', '-f', 'collapsed', '-e', 'page-faults', '-o', '-', file]).stdout.matchAll(/ (\d+)$/gm)];
    const total = (matches) => weightOf(matches.map(([, count]) => ({ weight: Number(count) })));
    assert.ok(total(counts) > 0);
    assert.equal(total(ours), total(counts));
  });

  test('perf script\'s times keep their fractions, and a frame without a name has its library\'s', () => {
    const sample = (time) => `app 7/7 ${time}: 1000000 cpu-clock:\n\t1234 [unknown] (/lib/libz.so.1)\n\n`;
    const file = fileWith(sample('10.250000') + sample('10.750000'));
    assert.match(succeed([pinspect, 'info', file]).stdout, /\b500(\.0+)? ms/);
    assert.match(succeed([pinspect, 'export', '-f', 'collapsed', '-o', '-', file]).stdout, /^\[?libz\.so\.1.* 2$/m);
  });

  test('a stream reads like a file', () => {
    const file = fileWith(perf(['record', '-N', '-e', 'cpu-clock:u', '-g', '-o', '-', '--', program('native_split'), '0.4'], { encoding: 'buffer' }));
    assertLikeReport(file);
  });

  test('the text of perf script reads the same however it was saved', () => {
    for (const options of [[], ['-g']]) {
      const file = recordWith(...options);
      const text = perf(['script', '--no-inline', '-i', file]);
      const clean = assertLikeReport(fileWith(text), file).stacks();
      const saved = `\ufeff${perf(['script', '--no-inline', '--header', '-i', file]).replaceAll('\n', '\r\n')}`;
      for (const encoding of ['utf8', 'utf16le'])
        assert.deepEqual(Object.assign(new Profile(), { file: fileWith(Buffer.from(saved, encoding)) }).stacks(), clean);
    }
  });

  test('a file that is cut short gives what is intact', () => {
    // With a buffer for each CPU, the mappings may come after the samples.
    const file = recordWith('-g', '--per-thread');
    const bytes = readFileSync(file);
    const cut = Object.assign(new Profile(), { file: fileWith(bytes.subarray(0, bytes.length / 2)) });
    assert.ok(cut.total('direct') > 0);
    assert.match(cut.read('info'), /^Note .*(unfinished|cut short|ends)/m);
  });
});

test('a perf.data of the other byte order is refused by name', () => {
  const { status, stderr } = run([pinspect, 'report', fileWith(Buffer.concat([Buffer.from('2ELIFREP'), Buffer.alloc(200)]))]);
  assert.equal(status, 1);
  assert.match(stderr, /endian|byte order/);
});
