// libpinspect.so is a guest in other people's programs, so it brings nothing with it.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { inProject, newFolder, run, succeed } from './harness.js';

const library = inProject('build/lib/libpinspect.so');
const dynamicSection = () => succeed(['readelf', '--dynamic', library]).stdout;
const exportsOf = (file) => succeed(['nm', '--dynamic', '--defined-only', file]).stdout
  .match(/(?<= [^A] )[^@\n]+/g);
const systemLibc = () => /\/\S*libc\.so\.6/.exec(succeed(['ldd', library]).stdout)[0];

test('it needs only glibc', () => {
  const needed = dynamicSection().match(/(?<=\(NEEDED\).*\[).*(?=\])/g);
  assert.deepEqual(needed.filter((name) => !name.startsWith('ld-linux')), ['libdl.so.2', 'libpthread.so.0', 'libc.so.6']);
  assert.doesNotMatch(dynamicSection(), /RPATH|RUNPATH/);
});

// cmake/old_glibc.cmake says what to do about a function that is listed.
test('no library needs a glibc after 2.28', () => {
  const files = ['pinspect', 'pinspect-itrace', 'em'].map((name) => inProject(`build/lib/lib${name}.so`));
  const used = succeed(['nm', '--dynamic', '--undefined-only', ...files]).stdout.match(/\w+@GLIBC_2\.\d+/g);
  assert.deepEqual(used.filter((symbol) => Number(symbol.split('.')[1]) > 28), []);
});

test('it is bound when it is loaded, and never unloaded', () => {
  assert.match(dynamicSection(), /Flags:.* NOW .*NODELETE/);
});

// glibc keeps 1,664 spare bytes for all libraries that are loaded late, and fails dlopen() beyond.
test('its thread-local variables leave a running JVM room for other libraries', () => {
  const segments = succeed(['readelf', '--segments', '--wide', library]).stdout;
  const size = Number(/^ *TLS( +\S+){5}/m.exec(segments)[1]);
  assert.ok(size > 0 && size <= 512, `${size} bytes; keep a pointer there instead`);
});

test('it exports only its public interface, and functions of libc that it wraps', () => {
  const libc = new Set(exportsOf(systemLibc()));
  const declared = readFileSync(inProject('include/perfutil.h'), 'utf8')
    .match(/(?<=^(int |uint64_t |void \*|const char \*|extern .* ))\w+(?=\(|;)/gm);
  const own = exportsOf(library).filter((name) => !libc.has(name) && !/^(Java|Agent)_/.test(name));
  assert.deepEqual(own.sort(), [...declared, '__itt_api_init', 'Initialize', 'NotifyEvent'].sort());
});

test('its own names have a version, and those that stand in for libc\'s have none', () => {
  const libc = new Set(exportsOf(systemLibc()));
  const names = succeed(['nm', '--dynamic', '--defined-only', library]).stdout.match(/(?<= [^A] )\S+/g);
  assert.deepEqual(names.filter((name) => !name.includes('@@PINSPECT_')), exportsOf(library).filter((name) => libc.has(name)));
});

test('a program that was linked before there were versions still runs', () => {
  const cwd = newFolder();
  writeFileSync(join(cwd, 'empty.c'), 'void PttInit(void) {}\nvoid PttGetThreadTime(void) {}\n');
  succeed(['cc', '-shared', '-o', 'libperfutil.so', '-Wl,-soname,libpinspect.so', 'empty.c'], { cwd });
  succeed(['cc', `-I${inProject('include')}`, inProject('tests/programs/clients/perfutil.c'), '-L.', '-lperfutil'], { cwd });
  const env = { LD_LIBRARY_PATH: dirname(library), PINSPECT_DIR: join(cwd, 'runtime') };
  assert.deepEqual(run(['./a.out'], { cwd, env }), { status: 0, stdout: 'ok\n', stderr: '' });
});

test('it starts nothing until it is asked to', () => {
  const command = ['grep', '-E', '^(Threads|Sig(Cgt|Ign|Blk))', '/proc/self/status'];
  const cwd = newFolder();
  const env = { ...process.env, LD_PRELOAD: library };
  assert.deepEqual(succeed(command, { cwd, env }), succeed(command));
  assert.deepEqual(readdirSync(cwd), []);
});
