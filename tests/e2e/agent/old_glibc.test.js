// The libraries of the ordinary build, in programs that really run on glibc 2.28.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import {
  allJdks, inProject, java, needs, newFolder, run, succeed, testEngines,
} from '../support/harness.js';
import { assertExactCounts, env, parseTrees } from '../support/jprof.js';
import { record } from '../support/profile.js';
import { attach, inProc, resident, until, whileRunning } from '../support/resident.js';

const sysroot = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'),
  'pinspect-glibc2.28/x86_64-conda-linux-gnu/sysroot');
const lib = inProject('build/lib');

/** The command, with the old loader in the place of the system's, and the old libraries first. */
const onOldGlibc = (...command) => ['unshare', '--user', '--map-root-user', '--mount', 'sh', '-ec',
  'mount --bind "$0/ld-2.28.so" /lib64/ld-linux-x86-64.so.2; LD_LIBRARY_PATH=$0 exec "$@"',
  join(sysroot, 'lib64'), ...command];

const built = new Map();
function compile(source, ...options) {
  if (!built.has(source)) {
    const file = join(newFolder(), 'program');
    succeed(['cc', `--sysroot=${sysroot}`, `-B${sysroot}/usr/lib64`, '-O2', '-D_GNU_SOURCE', '-pthread',
      inProject(`tests/programs/${source}`), '-o', file, ...options, '-ldl']);
    built.set(source, file);
  }
  return built.get(source);
}

const inOldLibc = (profile) => profile.records('sample')
  .some(({ frames }) => frames.some(({ module }) => /lib(c|pthread)-2\.28\.so$/.test(module)));

const available = existsSync(sysroot) && run(onOldGlibc(join(sysroot, 'usr/bin/getconf'), 'ARG_MAX')).status === 0;

describe('on glibc 2.28', needs(available, 'needs namespaces, and the glibc that .ci/run fetches'), () => {
  const jdk = allJdks.findLast((each) => run(onOldGlibc(each.java, '-version')).status === 0);
  const needsJdk = needs(jdk, 'every JDK here needs a newer glibc');

  testEngines('threads are sampled', (engine) => {
    const profile = record({ engine }, onOldGlibc(compile('two_threads.c')));
    profile.assertCalledThrough('_start', 'main', 'in_main');
    profile.assertCalledThrough('start_thread', 'in_thread');
    assert.ok(inOldLibc(profile));
  });

  for (const [source, scenario] of [
    ['processes.c', 'fork'], ['processes.c', 'posix_spawn'], ['processes.c', 'exec'],
    ['own_signals.c', 'old-masks'], ['own_signals.c', 'blocked'], ['own_allocator.c', 'start'],
  ]) {
    test(`the wrappers stand in front of libc's functions: ${source} ${scenario}`, () => {
      const profile = record({}, onOldGlibc(compile(source), scenario));
      profile.assertTimes(profile.truth);
    });
  }

  for (const name of ['perfutil', 'ittnotify', 'em']) {
    test(`a program links and calls ${name}`, () => {
      const client = compile(`clients/${name}.c`, `-I${inProject('include')}`, `-L${lib}`, `-Wl,-rpath,${lib}`,
        `-l${name}`);
      const profile = record({ options: ['-e', 'cpu,itt'] }, onOldGlibc(client), { env });
      assert.equal(profile.stdout, 'ok\n');
      if (name === 'ittnotify') assert.match(profile.read('report', '-e', 'itt'), /^ +1 .* greeting \[client\]$/m);
    });
  }

  test('a JVM is sampled', needsJdk, () => {
    const profile = record({}, onOldGlibc(...java(jdk, 'Tiers', 'calls')));
    profile.assertCalledThrough('Tiers.main', 'Tiers.outer', 'Tiers.inner');
    assert.ok(inOldLibc(profile));
  });

  test('a running JVM loads the library', needsJdk, () =>
    whileRunning(onOldGlibc(...resident(jdk, 'spin')), (pid) => {
      assert.match(inProc(pid, 'maps'), /libc-2\.28\.so/);
      attach(pid, 'Work.compute').assertCalledThrough('Resident.main', 'Work.compute');
    }));

  test('JProf counts calls exactly', needsJdk, () => {
    const cwd = newFolder();
    const result = succeed(onOldGlibc(...java(jdk, `-agentpath:${lib}/libjprof.so=calltree,start,nopidx`,
      'ExactCalls', '200')), { cwd, env });
    assertExactCounts(result, parseTrees(readFileSync(join(cwd, 'log-rt.1'), 'utf8')));
  });

  // The thread that watches the heap waits in sem_clockwait(), which 2.28 lacks.
  test('JProf watches the heap', needsJdk, () => {
    const logs = newFolder();
    const flags = [`-agentpath:${lib}/libjprof.so=vmpeak=1M,vmdumpagent=java,logpath=${logs}`];
    return whileRunning(['env', `PINSPECT_DIR=${env.PINSPECT_DIR}`, ...onOldGlibc(...resident(jdk, 'idle', flags))],
      () => until('the JVM is dumped', () => readdirSync(logs).some((name) => name.startsWith('log-javacore'))));
  });
});
