// libpinspect.so is a guest in other people's programs, so it brings nothing with it.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { inProject, newFolder, succeed } from './harness.js';

const library = inProject('build/lib/libpinspect.so');
const dynamicSection = () => succeed(['readelf', '--dynamic', library]).stdout;
const exportsOf = (file) => succeed(['nm', '--dynamic', '--defined-only', file]).stdout
  .match(/(?<= [^A] )[^@\n]+/g);

test('it needs only libc', () => {
  const needed = dynamicSection().match(/(?<=\(NEEDED\).*\[).*(?=\])/g);
  assert.deepEqual(needed.filter((name) => !name.startsWith('ld-linux')), ['libc.so.6']);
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
  const libc = new Set(exportsOf(/\/\S*libc\.so\.6/.exec(succeed(['ldd', library]).stdout)[0]));
  const declared = readFileSync(inProject('include/perfutil.h'), 'utf8')
    .match(/(?<=^(int |uint64_t |void \*|const char \*|extern .* ))\w+(?=\(|;)/gm);
  const own = exportsOf(library).filter((name) => !libc.has(name) && !/^(Java|Agent)_/.test(name));
  assert.deepEqual(own.sort(), [...declared, '__itt_api_init', 'Initialize', 'NotifyEvent'].sort());
});

test('it starts nothing until it is asked to', () => {
  const command = ['grep', '-E', '^(Threads|Sig(Cgt|Ign|Blk))', '/proc/self/status'];
  const cwd = newFolder();
  const env = { ...process.env, LD_PRELOAD: library };
  assert.deepEqual(succeed(command, { cwd, env }), succeed(command));
  assert.deepEqual(readdirSync(cwd), []);
});
