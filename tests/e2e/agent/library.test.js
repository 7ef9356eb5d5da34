// Our libraries run in other people's programs, so they bring nothing with them.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { test } from 'node:test';
import { inProject, newFolder, succeed } from '../support/harness.js';

const library = inProject('build/lib/libpinspect.so');
const sampler = inProject('build/lib/libpinspect-sampler.so');
const dynamicSection = (file) => succeed(['readelf', '--dynamic', file]).stdout;
const symbolsOf = (file, which) => succeed(['nm', '--dynamic', `--${which}-only`, file]).stdout
  .match(/(?<= [B-Za-v] )\S+/g);
const withoutVersion = (name) => name.replace(/@.*/, '');
const exportsOf = (file) => symbolsOf(file, 'defined').map(withoutVersion);
const libcNames = () => new Set(exportsOf(/\/\S*libc\.so\.6/.exec(succeed(['ldd', library]).stdout)[0]));
const protocol = /PI_POOL_PROTOCOL (\d+)/.exec(readFileSync(inProject('src/protocol/pool.h'), 'utf8'))[1];
const inBoth = [`pinspect_agent_${protocol}`, 'pinspect_help_jvm'];

for (const file of [library, sampler]) {
  const name = basename(file);

  test(`${name} needs only glibc`, () => {
    const needed = dynamicSection(file).match(/(?<=\(NEEDED\).*\[).*(?=\])/g);
    assert.deepEqual(needed.filter((other) => !other.startsWith('ld-linux')), ['libdl.so.2', 'libpthread.so.0', 'libc.so.6']);
    assert.doesNotMatch(dynamicSection(file), /RPATH|RUNPATH/);
  });

  test(`${name} is bound when it is loaded, and never unloaded`, () => {
    assert.match(dynamicSection(file), /Flags:.* NOW .*NODELETE/);
  });

  // glibc keeps 1,664 spare bytes for all libraries that are loaded late, and fails dlopen() beyond.
  test(`the thread-local variables of ${name} leave a running JVM room for other libraries`, () => {
    const segments = succeed(['readelf', '--segments', '--wide', file]).stdout;
    const size = Number(/^ *TLS( +\S+){5}/m.exec(segments)[1]);
    assert.ok(size > 0 && size <= 512, `${size} bytes; keep a pointer there instead`);
  });

  test(`the own names of ${name} have a version, and those that stand in for libc's have none`, () => {
    const libc = libcNames();
    assert.deepEqual(symbolsOf(file, 'defined').filter((symbol) => !symbol.includes('@@PINSPECT_')),
      exportsOf(file).filter((symbol) => libc.has(symbol)));
  });

  test(`${name} starts nothing until it is asked to`, () => {
    const command = ['grep', '-E', '^(Threads|Sig(Cgt|Ign|Blk))', '/proc/self/status'];
    const cwd = newFolder();
    assert.deepEqual(succeed(command, { cwd, env: { ...process.env, LD_PRELOAD: file } }), succeed(command));
    assert.deepEqual(readdirSync(cwd), []);
  });
}

// cmake/old_glibc.cmake says what to do about a function that is listed.
test('no library needs a glibc after 2.28', () => {
  const files = ['pinspect', 'pinspect-sampler', 'pinspect-malloc', 'pinspect-jvm', 'pinspect-itrace', 'pinspect-asprof', 'em'].map((name) => inProject(`build/lib/lib${name}.so`));
  const used = succeed(['nm', '--dynamic', '--undefined-only', ...files]).stdout.match(/\w+@GLIBC_2\.\d+/g);
  assert.deepEqual(used.filter((symbol) => Number(symbol.split('.')[1]) > 28), []);
});

test('libpinspect.so exports only its public interface, and stands in for nothing of libc', () => {
  const declared = ['perfutil', 'pinspect'].map((name) => readFileSync(inProject(`include/${name}.h`), 'utf8')).join('')
    .match(/(?<=^(int |uint64_t |void \*|const char \*|extern .* ))\w+(?=\(|;)/gm);
  const own = exportsOf(library).filter((name) => !/^(Java|Agent)_/.test(name));
  assert.deepEqual(own.sort(), [...declared, ...inBoth, '__itt_api_init', 'Initialize', 'NotifyEvent'].sort());
});

test('the sampler exports nothing that could replace a function of the program\'s own', () => {
  const libc = libcNames();
  assert.deepEqual(exportsOf(sampler).filter((name) => !libc.has(name)).sort(), inBoth);
});

// Whatever is added here runs in every descendant of a command. It must not allocate or print.
test('the sampler imports only what is on its list', () => {
  const allowed = `
    __environ environ __errno_location __libc_stack_end __register_atfork __stack_chk_fail __stack_chk_guard
    dl_iterate_phdr dladdr dlopen dlsym getauxval getenv secure_getenv
    access close faccessat fcntl ftruncate getgid getppid getrlimit getuid madvise
    memfd_create mmap munmap openat pread raise readlink shmat shmctl shmget socket
    pthread_attr_destroy pthread_attr_getstacksize pthread_attr_init pthread_getspecific
    pthread_key_create pthread_self pthread_setspecific
    sigaddset sigdelset sigemptyset sigfillset sigismember
    memcmp memcpy memmove mempcpy memset strchr strcmp strcspn strlen strncmp strrchr strspn strstr strtoull stpcpy strcpy
  `.trim().split(/\s+/);
  assert.deepEqual(symbolsOf(sampler, 'undefined').map(withoutVersion).filter((name) => !allowed.includes(name)), []);
});

test('the hook for JVMs stands in for a few functions, and a search by name finds only those of libc', () => {
  const hook = inProject('build/lib/libpinspect-jvm.so');
  const libc = libcNames();
  const others = symbolsOf(hook, 'defined').filter((name) => !libc.has(name));
  assert.deepEqual(others.map((name) => name.replace(/@GLIBC.*/, '')).sort(), ['JNI_CreateJavaVM@SUNWprivate_1.1', 'dlsym', 'dlsym']);
  assert.doesNotMatch(symbolsOf(hook, 'undefined').join(), /sig|socket|pthread_create|timer|mmap/);
});
