// How alloc, lock and calls get their agent into the JVMs that a command starts.
import assert from 'node:assert/strict';
import { chmodSync, existsSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import {
  allJdks, inProject, java, jdks, messages, needsPerf, newFolder, pinspect, program, run, succeed, testEngines,
} from '../support/harness.js';
import { sum } from '../support/profile.js';
import { asNobody, needsRoot, publicFolder } from '../support/running.js';

const jdk = jdks.at(-1);
const withoutOurs = (stderr) => stderr.replace(/^pinspect: .*\n/gm, '');

/** Records a command, whose output must be what it is alone. */
function recordUnharmed(options, command, { cwd = newFolder(), recorder = [pinspect], alone = succeed(command, { cwd }) } = {}) {
  const { stdout, stderr } = succeed([...recorder, 'record', ...options, '--', ...command], { cwd });
  assert.deepEqual([stdout, withoutOurs(stderr)], [alone.stdout, alone.stderr]);
  const read = (...args) => run([pinspect, ...args], { cwd }).stdout;
  const inWork = (event) => sum([...read('export', '-f', 'collapsed', '-e', event)
    .matchAll(/Relaunch\.work\S* (\d+)$/gm)].map(([, count]) => Number(count)));
  const notes = () => JSON.parse(read('info', '--json')).notes.filter((note) => note.includes('our agent'));
  return { said: messages(stderr).join('\n'), read, inWork, notes };
}

const silent = { stdout: '', stderr: '' };
const noOptions = { stdout: '[]\n', stderr: '' };

function compile(compiler, source, ...flags) {
  const file = join(newFolder(), 'built');
  succeed([compiler, '-D_GNU_SOURCE', '-o', file, inProject(`tests/programs/jvm_hosts/${source}`), ...flags]);
  return file;
}

for (const [index, each] of allJdks.entries()) {
  const engine = index % 2 ? 'timer' : 'auto';
  test(`a JVM and its children have the agent once, and do not see it [${each.name}, ${engine}]`, () => {
    const options = ['-e', each.version >= 11 ? 'alloc,lock,calls' : 'lock,calls', '--counts-only', '--engine', engine];
    const profile = recordUnharmed(options, java(each, '-Dsome=option', '-Xss2m', 'Relaunch', '2'),
      { alone: { stdout: '[-Dsome=option, -Xss2m]\n'.repeat(3), stderr: '' } });
    assert.equal(profile.inWork('calls'), 3);
    // 48 MB are 92 samples.
    if (each.version >= 11) assert.ok(profile.inWork('alloc') > 45 && profile.inWork('alloc') < 140);
    assert.deepEqual(profile.notes(), []);
  });
}

testEngines('a script that sets the variables of JVMs and of the loader changes nothing', (engine) => {
  const script = 'JAVA_TOOL_OPTIONS=-Dmine LD_PRELOAD=libm.so.6 "$@" 2>&1; env -i "$@"';
  const profile = recordUnharmed(['-e', 'alloc', '--engine', engine], ['sh', '-c', script, 'sh', ...java(jdk, 'Relaunch')],
    { alone: { stdout: 'Picked up JAVA_TOOL_OPTIONS: -Dmine\n[-Dmine]\n[]\n', stderr: '' } });
  assert.equal(profile.read('export', '-f', 'collapsed').includes('Relaunch.work'), true);
  assert.equal(new Set(profile.read('dump', '--json').match(/"type":"sample".*?"pid":\d+/g).map((line) => line.split(':').at(-1))).size, 2);
});

test('calls needs nothing else in the JVM', needsPerf, () => {
  const profile = recordUnharmed(['-e', 'calls', '--engine', 'outside'], java(jdk, 'Relaunch'), { alone: noOptions });
  assert.equal(profile.inWork('calls'), 1);
  assert.deepEqual(profile.notes(), []);
});

test('embedded JVMs have the agent, and a search finds no JVM where there is none', () => {
  const server = join(jdk.home, 'lib/server');
  const headers = [`-I${jdk.home}/include`, `-I${jdk.home}/include/linux`];
  const linked = [...headers, `-L${server}`, `-Wl,-rpath,${server}`, '-ljvm'];
  for (const host of [
    [compile('cc', 'host.c', ...linked)],
    [compile('cc', 'host.c', ...headers, `-DLIBJVM="${server}/libjvm.so"`)],
    [compile('cc', 'probes.c'), compile('cc', 'host.c', '-shared', '-fPIC', ...linked)],
  ]) {
    const command = [...host, `-Djava.class.path=${program('classes')}`];
    assert.equal(recordUnharmed(['-e', 'calls', '--counts-only'], command, { alone: silent }).inWork('calls'), 1);
  }
});

test('a program of musl starts, even behind one that has no wrappers', needsPerf, () => {
  const musl = compile('musl-gcc', 'starts.c');
  const parent = compile('cc', 'starts.c', '-static');
  for (const before of [[], ['env'], [parent]])
    recordUnharmed(['-e', 'alloc'], [...before, musl, 'echo', 'ran']);
});

test('a JVM that writes a class-data archive starts, and is named', () => {
  const cwd = newFolder();
  writeFileSync(join(cwd, 'options'), '-XX:ArchiveClassesAtExit=from-file.jsa\n');
  for (const [option, archive] of [['-XX:ArchiveClassesAtExit=a.jsa', 'a.jsa'], ['-XX:VMOptionsFile=options', 'from-file.jsa']]) {
    const profile = recordUnharmed(['-e', 'alloc'], [jdks[0].java, option, '-Xlog:disable', '-version'],
      { cwd, alone: succeed([jdks[0].java, '-version']) });
    assert.ok(existsSync(join(cwd, archive)));
    assert.match(profile.notes().join(), /class-data archive/);
  }
});

test('a JVM behind a cleared environment is named, with the cure', needsPerf, () => {
  const profile = recordUnharmed(['-e', 'alloc'], ['env', '-i', 'sh', '-c', '"$@"; true', 'sh', ...java(jdk, 'Relaunch')], { alone: noOptions });
  assert.match(profile.notes().join(), /^Process \d+ \(java\) is a JVM without our agent.* Keep LD_PRELOAD/);
  assert.match(profile.said, /1 JVM ran without our agent/);
  assert.doesNotMatch(profile.read('report'), /interval \(-i\)/);
});

testEngines('a command that starts no JVM says so', (engine) => {
  const profile = recordUnharmed(['-e', 'lock,alloc', '--engine', engine], ['grep', '-c', '^Threads', '/proc/self/status']);
  assert.match(profile.said, /started no JVM/);
  for (const event of ['alloc', 'live', 'lock', 'holders'])
    assert.match(profile.read('report', '-e', event), /started no JVM[^]*No samples: none was taken without our agent/);
});

test('other programs get no signal, descriptor or thread, and AddressSanitizer starts', needsPerf, () => {
  succeed([pinspect, 'record', '-e', 'alloc', '--', program('spin_asan'), '1'], { cwd: newFolder() });
  recordUnharmed(['-e', 'cpu,alloc,calls'], ['sh', '-c', 'grep -E "^(Threads|Sig(Cgt|Blk))" /proc/self/status; ls /proc/self/fd']);
});

for (const engine of ['auto', 'timer']) {
  const options = ['-e', 'alloc,calls', '--engine', engine];

  test(`a JVM starts where our libraries are hidden [${engine}]`, needsRoot, () => {
    const lib = join(dirname(pinspect), '../lib');
    for (const hide of [`mount -t tmpfs none ${lib}`, `mount --bind /dev/null ${lib}/libpinspect.so`]) {
      const command = ['unshare', '--mount', 'sh', '-c', `${hide} && exec "$@"`, 'sh', ...java(jdk, 'Relaunch')];
      assert.match(recordUnharmed(options, command, { alone: noOptions }).notes().join(), /could (not )?(read|load)/);
    }
  });

  test(`an ordinary user has the agent, and one who may not read it is left alone [${engine}]`, needsRoot, () => {
    const cwd = publicFolder('classes/Relaunch.class');
    const command = [jdk.java, '-XX:-UsePerfData', '-cp', 'classes', 'Relaunch'];
    const alone = { stdout: '[-XX:-UsePerfData]\n', stderr: '' };
    const recorder = join(cwd, 'bin/pinspect');
    const own = recordUnharmed(options, command, { cwd, alone, recorder: [...asNobody, 'env', `PINSPECT_DIR=${cwd}/runtime`, recorder] });
    assert.equal(own.inWork('calls'), 1);
    assert.ok(own.inWork('alloc') > 0);

    chmodSync(join(cwd, 'lib'), 0o700);
    recordUnharmed(options, [...asNobody, ...command], { cwd, alone, recorder: [recorder] });
    recordUnharmed(options, [compile('cc', 'starts.c'), '--as-nobody', 'echo ran'], { cwd, recorder: [recorder] });
  });
}
