// Inlined native frames and lines, from all the forms in which programs ship their symbols.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { inProject, newFolder, pinspect, run, succeed } from '../support/harness.js';
import { isWhole, record, weightOf } from '../support/profile.js';

const SOURCE = inProject('tests/programs/inlining.cpp');
const HOT_LINE = 1 + readFileSync(SOURCE, 'utf8').split('\n').findIndex((line) => line.includes('the hot line'));
const CHAIN = ['main', /^tally::refill/, 'tally::scramble'];
const HOT_ROW = RegExp(`tally::scramble \\(inlining\\.cpp:${HOT_LINE}\\)`);

/** Runs the script in a new folder, with the source as $0, and records the program that it makes. */
function recordBuilt(script) {
  const cwd = newFolder();
  succeed(['sh', '-ec', script, SOURCE], { cwd, timeout: 0 });
  return Object.assign(record({}, [join(cwd, 'program')]), { cwd });
}

const builds = {
  'GCC': 'c++ -O2 -g -o program "$0"',
  'Clang': 'clang++ -O2 -g -o program "$0"',
  'split DWARF': 'c++ -O2 -g -gsplit-dwarf -o program "$0"',
  'zstd': 'c++ -O2 -g -o program "$0"; objcopy --compress-debug-sections=zstd program',
  'dwz': 'c++ -O2 -g -o program "$0"; cp program other; dwz -m "$PWD/common" program other',
  'a debug link': 'c++ -O2 -g -o program "$0"; objcopy --only-keep-debug program d; objcopy -S --add-gnu-debuglink=d program',
  'only a compressed .debug_frame': 'c++ -O2 -g -gz -fno-asynchronous-unwind-tables -fno-exceptions -o program "$0"',
};

for (const [name, script] of Object.entries(builds)) {
  test(`inlined functions are frames with lines, also once the program is gone: ${name}`, () => {
    const profile = recordBuilt(script);
    rmSync(profile.cwd, { recursive: true });
    profile.assertCalledThrough(...CHAIN);
    assert.match(profile.read('report', '--lines', '-n', '1'), HOT_ROW);
  });
}

test('each sampled address has the lines that addr2line gives, and pprof lists the source', () => {
  const profile = recordBuilt(builds.GCC);
  const chains = new Map();
  for (const { frames } of profile.records('sample')) {
    let chain;
    for (const { module, inlined, address, offset, file, line } of frames) {
      if (!module?.endsWith('/program') || !line) continue;
      if (!inlined) chains.set(address + offset, chain = []);
      chain.unshift(`${basename(file)}:${line}`);
    }
  }
  assert.ok(chains.size > 10);
  for (const [address, chain] of chains)
    assert.deepEqual(chain, succeed(['addr2line', '-is', '-e', join(profile.cwd, 'program'), address.toString(16)]).stdout.match(/^\S+:\d+/gm));

  const file = join(profile.cwd, 'profile.pb.gz');
  profile.read('export', '-f', 'pprof', '-o', file);
  assert.match(succeed(['go', 'tool', 'pprof', '-list', 'scramble', file]).stdout, /^ +\d\S* +\d\S* +\d+:.*the hot line/m);
});

test('a stripped program gets its symbols later, from a folder or a server, by its build id alone', async () => {
  const profile = recordBuilt('c++ -O2 -g -o whole "$0"; strip -o program whole; mkdir wrong; c++ -O1 -g -o wrong/program "$0"');
  const [whole, right] = ['whole', 'right/deep'].map((name) => join(profile.cwd, name));
  assert.match(profile.read('report', '--symbols', join(profile.cwd, 'wrong'), '-n', '1'), /program\+0x/);
  mkdirSync(right, { recursive: true });
  renameSync(whole, join(right, 'any name'));
  assert.match(profile.read('report', '--lines', '--symbols', join(profile.cwd, 'right'), '-n', '1'), HOT_ROW);
  assert.match(profile.read('explain', '--symbols', right), /tally::scramble/);

  const [, id] = /Build ID: (\w+)/.exec(succeed(['readelf', '-n', join(right, 'any name')]).stdout);
  const server = createServer((request, response) => (request.url === `/buildid/${id}/debuginfo`
    ? response.end(readFileSync(join(right, 'any name'))) : response.writeHead(404).end())).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const env = { DEBUGINFOD_URLS: `http://127.0.0.1:${server.address().port}`, DEBUGINFOD_CACHE_PATH: newFolder() };
  const { stdout } = await promisify(execFile)(pinspect, ['report', '--lines', '-n', '1', profile.file], { env }).finally(() => server.close());
  assert.match(stdout, HOT_ROW);
  assert.match(run([pinspect, 'report', '--symbols', whole, profile.file]).stderr, /--symbols: .*whole: No such file/);
});

test('the symbols in .gnu_debugdata name a stripped program', () => {
  recordBuilt(`c++ -O2 -o program "$0"; objcopy --only-keep-debug program few; objcopy -S -K main few; xz few
    strip program; objcopy --add-section .gnu_debugdata=few.xz program`).assertCalledThrough('__libc_start_main', 'main');
});

test('damaged debug information gives a message, and the recording has its names', () => {
  const profile = recordBuilt('c++ -O2 -g -o program "$0"; objcopy --update-section .debug_info="$0" program');
  assert.match(profile.stderr, /program gives no lines or inlined functions: its debug information is damaged/);
  profile.assertCalledThrough('_start', 'main');
});

const GO = `package main
//go:noinline
func leaf(x uint64) uint64 { for i := 0; i < 1000; i++ { x = step(x) }; return x }
func step(x uint64) uint64 { return (x ^ x>>29) * 0x9E3779B97F4A7C15 + 1 }
//go:noinline
func middle(x uint64) uint64 { return leaf(x) + 1 }
var sink uint64
func main() { for i := 0; i < 150000; i++ { sink = middle(sink) } }
`;

for (const [flags, ...inlined] of [['', 'main.step'], ['-s -w']]) {
  test(`Go has names, and the caller of a leaf without a frame: ${flags || 'default'}`, () => {
    const source = join(newFolder(), 'main.go');
    writeFileSync(source, GO);
    const profile = recordBuilt(`go build -ldflags='${flags}' -o program ${source}`);
    profile.assertCalledThrough('main.main', 'main.middle', 'main.leaf', ...inlined);
    assert.ok(weightOf(profile.stacks().filter(isWhole)) > 0.9 * weightOf(profile.stacks()));
  });
}
