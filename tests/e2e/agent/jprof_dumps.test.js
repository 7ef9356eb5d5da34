// JProf's heap dumps and VM dumps.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  inProject, jdks, needs, newFolder, otherJdks, pinspect, program, run, scratch, succeed,
} from '../support/harness.js';

process.env.PINSPECT_DIR = newFolder();
const newest = jdks.at(-1);
const classes = join(scratch, 'classes');
succeed([join(jdks[0].home, 'bin/javac'), '--release', '8', '-nowarn', '-J-XX:TieredStopAtLevel=1',
  '-d', classes, inProject('tests/programs/Leaks.java')]);

const library = inProject('build/lib/libjprof.so');
const leaks = (jdk, options, flags, ...args) => [jdk.java, '-Xmx200m', ...flags, '-cp', classes,
  ...options ? [`-agentpath:${library}=NOPIDX,${options}`] : [], 'Leaks', ...args];

function count(file, name) {
  const heap = JSON.parse(succeed([pinspect, 'hdump', '--json', file]).stdout);
  return heap.classes.find((row) => row.class === name)?.objects ?? 0;
}

async function until(condition) {
  for (const end = Date.now() + 120_000; !condition(); await sleep(10)) {
    assert.ok(Date.now() < end, `${condition} did not come true`);
  }
}

/** Gives the body a running JVM, which must then end well and leave only private files. */
async function withJvm(options, { jdk = newest, flags = [], prefix = [] }, body) {
  const folder = newFolder();
  const [file, ...args] = [...prefix, ...leaks(jdk, options, flags, 'wait')];
  const child = spawn(file, args, { cwd: folder });
  const closed = once(child, 'close');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const pid = (await lines.next()).value.split(' ')[1];
  const jvm = {
    pid,
    stderr: '',
    path: (name) => `/proc/${pid}/cwd/${name}`,
    files: () => readdirSync(jvm.path('')).sort(),
    drive: (commands) => run([pinspect, 'rtdriver', '--pid', pid, '-c', commands]),
    async obey(commands) {
      child.stdin.write(`${commands}\n`);
      assert.equal((await lines.next()).value, 'done');
    },
  };
  child.stderr.on('data', (text) => (jvm.stderr += text));
  try {
    await body(jvm);
    await jvm.obey('collect');
  } finally {
    child.stdin.end();
  }
  assert.deepEqual(await closed, [0, null]);
  for (const name of readdirSync(folder)) assert.equal(statSync(join(folder, name)).mode, 0o100600);
}

for (const [jdk, ...flags] of [
  ...[...jdks, ...otherJdks].map((each) => [each]), [newest, '-XX:+UseZGC'], [newest, '-XX:+UseShenandoahGC'],
]) {
  test(`HD, EDHD and VMDUMP dump at exit [${[jdk.name, ...flags].join(' ')}]`, () => {
    const cwd = newFolder();
    const result = succeed(leaks(jdk, 'hd,edhd,vmdump,vmdumpagent=java', flags, 'sessions=123'), { cwd });
    assert.equal(result.stdout + result.stderr, '');
    assert.deepEqual(readdirSync(cwd).sort(), ['log-hd.1.hprof', 'log-hdelta.1', 'log-javacore.1']);
    assert.equal(count(join(cwd, 'log-hd.1.hprof'), 'Leaks$Session'), 123);
    assert.match(readFileSync(join(cwd, 'log-hdelta.1'), 'utf8'), /\+123 .* Leaks\$Session$/m);
    assert.match(readFileSync(join(cwd, 'log-javacore.1'), 'utf8'), /^"Finalizer"/m);
  });
}

test('hd dumps the heap, EDHD tells what changed, and no earlier file is replaced', () =>
  withJvm('EDHD,VMDUMPAGENT=HEAP', { flags: ['-Xcheck:jni'] }, async (jvm) => {
    writeFileSync(jvm.path('log-hd.1.hprof'), 'of another run', { mode: 0o600 });
    await jvm.obey('sessions=100 links=50');
    assert.equal(jvm.drive('hd').status, 0);
    await jvm.obey('sessions=30');
    assert.equal(jvm.drive('VMDUMP').status, 0);
    assert.equal(readFileSync(jvm.path('log-hd.1.hprof'), 'utf8'), 'of another run');
    assert.deepEqual([2, 3].map((n) => count(jvm.path(`log-hd.${n}.hprof`), 'Leaks$Session')), [100, 130]);
    const delta = readFileSync(jvm.path('log-hdelta.3'), 'utf8');
    assert.match(delta, /^ +\+30 +\+720 +130 +3120 {2}Leaks\$Session$/m);
    assert.doesNotMatch(delta, /Leaks\$Link/);
  }));

test('peaks and valleys dump when they are crossed, in MB or percent', () =>
  withJvm('HDPEAK=30M,HDVALLEY=10,VMPEAK=15%,VMVALLEY=20mb,VMDUMPAGENT=JAVA',
    { flags: ['-XX:+UseG1GC', '-Xms200m', '-Xmn100m'] },
    async (jvm) => {
      await jvm.obey('sessions=1');
      await sleep(200);
      assert.deepEqual(jvm.files(), []);
      await jvm.obey('megabytes=40');
      await until(() => jvm.files().join() === 'log-hd.1.hprof,log-javacore.1');
      assert.match(readFileSync(jvm.path('log-javacore.1'), 'utf8'), /at Leaks\.main/);
      await sleep(200);
      await jvm.obey('drop collect');
      await until(() => jvm.files().includes('log-hd.2.hprof') && jvm.files().includes('log-javacore.2'));
      assert.equal(jvm.files().length, 4);
      assert.ok(statSync(jvm.path('log-hd.1.hprof')).size > 20 << 20);
      assert.ok(statSync(jvm.path('log-hd.2.hprof')).size < 20 << 20);
    }));

test('an agent that is attached late watches and dumps too', () =>
  withJvm('', {}, async (jvm) => {
    await jvm.obey('sessions=9 megabytes=6');
    succeed([join(newest.home, 'bin/jcmd'), jvm.pid, 'JVMTI.agent_load', library, '"NOPIDX,HDPEAK=5M"']);
    await until(() => jvm.files().includes('log-hd.1.hprof'));
    assert.equal(count(jvm.path('log-hd.1.hprof'), 'Leaks$Session'), 9);
  }));

test('a peak that flaps makes five dumps', () =>
  withJvm('VMPEAK=15M,VMDUMPAGENT=JAVA', { flags: ['-XX:+UseSerialGC'] }, async (jvm) => {
    async function flap() {
      for (const commands of ['megabytes=20 collect', 'drop collect']) {
        await jvm.obey(commands);
        await sleep(20);
      }
    }
    for (let i = 0; i < 500 && !jvm.stderr; i++) await flap();
    for (let i = 0; i < 3; i++) await flap();
    assert.equal(jvm.stderr, 'jprof: VMPEAK was reached 5 times, and makes no more dumps\n');
    assert.equal(jvm.files().length, 5);
  }));

test('SYSTEM writes a core that gdb reads, and the JVM runs on', () =>
  withJvm('VMDUMPAGENT=SYSTEM', { flags: ['-XX:+UseSerialGC'] }, async (jvm) => {
    assert.match(jvm.drive('hd').stderr, /give the agent the option EHD/);
    assert.deepEqual(jvm.drive('vmdump'), { status: 0, stdout: 'vmdump: ok\n', stderr: '' });
    const { stdout } = succeed(['gdb', '-nx', '-batch', '-iex', 'set debug-file-directory',
      '-ex', 'thread apply all bt',
      newest.java, jvm.path('log-core.1')]);
    assert.match(stdout, / in (VMThread::run|JLI_Launch) /);
    assert.match(stdout, / in (readBytes|Java_java_io_FileInputStream_readBytes) /);
  }));

test('SYSTEM is refused under a filter that kills for ptrace', () =>
  withJvm('VMDUMPAGENT=SYSTEM', { prefix: [program('killed_for'), 'ptrace'] }, (jvm) => {
    assert.match(jvm.drive('vmdump').stderr, /ptrace may be forbidden/);
    assert.deepEqual(jvm.files(), []);
  }));

test('SNAP saves the trace buffers, and says when there are none', () =>
  withJvm('VMDUMPAGENT=SNAP', {}, (jvm) => {
    assert.match(jvm.drive('vmdump').stderr, /cannot write log-snap\.1: .*init/);
    assert.deepEqual(jvm.files(), []);
    succeed([pinspect, 'swtrace', 'init']);
    assert.equal(jvm.drive('vmdump').status, 0);
    const { stdout } = succeed([pinspect, 'info', '--json', jvm.path('log-snap.1')]);
    assert.equal(JSON.parse(stdout).complete, true);
  }));

const unshare = ['unshare', '--user', '--map-root-user', '--mount'];
for (const jdk of jdks) {
  test(`a full disk harms neither the JVM nor earlier dumps [${jdk.name}]`,
    needs(run([...unshare, 'true']).status === 0, 'namespaces are refused'), () => {
      const script = 'mount -t tmpfs -o size=12m none "$PWD" && cd "$PWD" && exec "$@"';
      return withJvm('EHD', { jdk, prefix: [...unshare, 'sh', '-c', script, 'sh'] }, async (jvm) => {
        await jvm.obey('sessions=7');
        assert.equal(jvm.drive('hd').status, 0);
        await jvm.obey('megabytes=15');
        assert.match(jvm.drive('hd').stderr, /cannot write log-hd\.2\.hprof: .*(space|full)/);
        assert.match(jvm.drive('vmdump').stderr, /cannot write log-core\.1: No space left/);
        assert.deepEqual(jvm.files(), ['log-hd.1.hprof']);
        assert.equal(count(jvm.path('log-hd.1.hprof'), 'Leaks$Session'), 7);
      });
    });
}

test('wrong values are refused', () => {
  for (const [options, message] of [
    ['HDPEAK=101', /neither a size/], ['VMVALLEY=much', /neither a size/], ['HDVALLEY=0M', /neither/],
    ['VMDUMPAGENT=TOOL', /not JAVA, HEAP, SNAP or SYSTEM/], ['HD,NOEHD', /does not go with NOEHD/],
  ]) {
    const { status, stderr } = run(leaks(newest, options, []));
    assert.equal(status, 1);
    assert.match(stderr, message);
  }
});
