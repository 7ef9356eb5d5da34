// Running a command in less memory, in whichever cgroup version this machine has.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { after, test } from 'node:test';
import { inProject, needs, pinspect, program, run, startUntilReady, succeed } from '../support/harness.js';
import { asNobody, childrenOf, needsRoot, publicFolder, until } from '../support/running.js';

const needsRmss = needs(JSON.parse(succeed([program('queries')]).stdout).IsRmssSupported, 'this user may not make a memory cgroup');
const MB = 2 ** 20;
const workingSet = program('working_set');

// The temporary folder may have no disk.
const folder = mkdtempSync(inProject('build/rmss-'));
after(() => rmSync(folder, { recursive: true }));
const data = join(folder, 'data');
writeFileSync(data, Buffer.alloc(64 * MB, 1));
const withData = { env: { ...process.env, DATA: data } };

const rmss = (args, options) => JSON.parse(succeed([pinspect, 'rmss', '--json', ...args], options).stdout.trimEnd().split('\n').at(-1));

/** The folder of the cgroup that a command of rmss is in. */
function cgroupOf(pid) {
  const [, controllers, name] = /^\d+:(.*):(.*pinspect-rmss.*)/m.exec(readFileSync(`/proc/${pid}/cgroup`, 'utf8'));
  const kind = controllers ? 'cgroup \\S*memory' : 'cgroup2';
  const [, root, mount] = new RegExp(`^\\S+ \\S+ \\S+ (\\S+) (\\S+) .* - \\S*${kind.replace(' ', ' \\S+ ')}`, 'm')
    .exec(readFileSync('/proc/self/mountinfo', 'utf8'));
  const path = join(mount, name.slice(root.length));
  assert.ok(existsSync(path), path);
  return path;
}

test('the knee of a 64 MB working set that was cached is found within one step', needsRmss, () => {
  const { runs, knee_bytes: knee } = rmss(['--from', '48M', '--to', '96M', '--step', '8M', '--', workingSet, '64'], withData);
  assert.deepEqual(runs.map((each) => each.size_bytes / MB), [0, 96, 88, 80, 72, 64, 56, 48]);
  assert.ok(knee >= 64 * MB && knee <= 72 * MB, JSON.stringify(runs));
  for (const each of runs) {
    assert.ok(each.read_bytes >= 64 * MB && each.major_faults > 0 && each.elapsed_ns > 0, JSON.stringify(each));
    assert.deepEqual([each.exit_status, each.oom_kills], [0, 0]);
  }
  assert.ok(runs.at(-1).refaults >= 8192 && runs.at(-1).peak_bytes <= 49 * MB);
});

test('without a trial, only the files that are named are evicted', needsRmss, () => {
  const refaults = (options, ...args) => {
    readFileSync(data);
    return rmss(['--no-trial', '-c', '32', ...options, '--', workingSet, '48', ...args], withData).runs[0].refaults;
  };
  // The machine's own reclaim may take some of the file in between, but not every time.
  assert.ok([1, 2, 3].some(() => refaults([]) === 0));
  assert.ok(refaults(['--evict', folder]) > 8192);
  assert.ok(refaults([], `--path=elsewhere:${data}`) > 8192);
});

test('RmssRun does the same from C', needsRmss, () => {
  const { stdout } = succeed([program('facilities'), 'rmss', '32', workingSet, '48', data], withData);
  assert.ok(JSON.parse(stdout).refaults > 8192 && JSON.parse(stdout).wait_status === 0, stdout);
});

test("the C calls leave the caller's locks alone, and hold none of its pipes open", needsRmss, () => {
  writeFileSync(join(folder, 'locked'), 'text');
  succeed([program('facilities'), 'rmss-beside', join(folder, 'locked')]);
});

const hasSwap = readFileSync('/proc/swaps', 'utf8').trim().includes('\n');

test('memory that cannot be paged ends in an OOM kill, which sets the knee', hasSwap ? { skip: 'this machine has swap' } : needsRmss, () => {
  const sweep = (from, to) => succeed([pinspect, 'rmss', '--no-trial', '-s', from, '-f', to, '-d', '16', '--', workingSet, '24']).stdout;
  assert.match(sweep('48', '16'), /^ +16 MB .* 1 {2}signal 9\n\nThe knee is at 32 MB: that is enough, and 16 MB is too little/m);
  assert.match(sweep('8', '16'), /No knee in this range: even 16 MB is too little/);
  assert.match(sweep('40', '0.0625 GB'), /No knee in this range: even 40 MB is enough/);
});

test('each run reads its input from the start', needsRmss, () => {
  writeFileSync(join(folder, 'input'), 'line\n');
  const { stdout } = succeed(['sh', '-c', '"$0" rmss -c 16 -- cat <input', pinspect], { cwd: folder });
  assert.match(stdout, /^line\nline\n\n +Size/);
});

test('input from a pipe gets a warning, unless there is one run', needsRmss, () => {
  const piped = (options) => succeed(['sh', '-c', `echo | "$0" rmss ${options} -c 16 -- true`, pinspect]).stderr;
  assert.match(piped(''), /standard input is a pipe/);
  assert.doesNotMatch(piped('--no-trial'), /pipe/);
});

test('a sweep that is interrupted does not claim that there is no knee', needsRmss, async () => {
  const third = 'echo >>"$0"; if [ $(wc -l <"$0") = 3 ]; then echo ready $$; cat; fi';
  const { child, finish } = await startUntilReady(
    [pinspect, 'rmss', '--no-trial', '-s', '32', '-f', '64', '--', 'sh', '-c', third, join(folder, 'runs')]);
  child.kill('SIGINT');
  assert.match((await finish()).stdout, /The sweep was cut short at 64 MB, which is enough/);
});

test('a file that cannot be evicted gets a warning', needsRmss, (context) => {
  const inMemory = `/dev/shm/${basename(folder)}`;
  context.after(() => rmSync(inMemory));
  writeFileSync(inMemory, Buffer.alloc(16 * MB, 1));
  assert.match(succeed([pinspect, 'rmss', '-c', '16', '--', 'true', inMemory]).stderr, /MB of the command's files stay cached.*\/dev\/shm/);
});

const leavingOrphan = ['sh', '-c', 'sleep 600 >&- 2>&- & echo ready $!; cat'];

for (const signal of [undefined, 'SIGINT', 'SIGTERM', 'SIGKILL']) {
  test(`the cgroup goes, with all that is in it, after ${signal ?? 'the command'}`, needsRmss, async () => {
    const { child, programPid, finish } = await startUntilReady([pinspect, 'rmss', '--no-trial', '-c', '32', '--', ...leavingOrphan]);
    const cgroup = cgroupOf(programPid);
    if (signal) {
      child.kill(signal);
      assert.deepEqual(await once(child, 'exit'), [null, signal]);
    }
    await finish();
    assert.deepEqual([existsSync(cgroup), existsSync(`/proc/${programPid}`)], [false, false]);
  });
}

test('so it does after SIGKILL to the whole process group', needsRmss, async () => {
  const child = spawn(pinspect, ['rmss', '-c', '32', '--', ...leavingOrphan], { detached: true });
  const cgroup = cgroupOf(/\d+/.exec((await once(child.stdout, 'data'))[0])[0]);
  process.kill(-child.pid, 'SIGKILL');
  await until(() => !existsSync(cgroup), 'the cgroup is gone');
});

test('so it does if the keeper, which has a name of its own, is killed', needsRmss, async () => {
  const { child, programPid, finish } = await startUntilReady([pinspect, 'rmss', '-c', '32', '--', ...leavingOrphan]);
  const cgroup = cgroupOf(programPid);
  const [keeper] = childrenOf(child.pid);
  assert.equal(readFileSync(`/proc/${keeper}/comm`, 'utf8'), 'rmss-keeper\n');
  process.kill(keeper, 'SIGKILL');
  assert.match((await finish()).stderr, /keeps the cgroup was killed/);
  assert.equal(existsSync(cgroup), false);
});

test('if both are killed, the next run removes it', needsRmss, async () => {
  const { child, programPid, finish } = await startUntilReady([pinspect, 'rmss', '-c', '32', '--', program('facilities'), 'stay']);
  const cgroup = cgroupOf(programPid);
  child.kill('SIGSTOP');
  process.kill(childrenOf(child.pid)[0], 'SIGKILL');
  child.kill('SIGKILL');
  await finish();
  await until(() => rmss(['--no-trial', '-c', '32', '--', 'true']) && !existsSync(cgroup), 'the cgroup is gone');
});

test('a user who has no cgroup is told so before anything runs', needsRoot, () => {
  const { status, stdout, stderr } = run([...asNobody, join(publicFolder(), 'bin/pinspect'), 'rmss', '-c', '32', '--', 'echo', 'ran']);
  assert.deepEqual([status, stdout], [1, '']);
  assert.match(stderr, /the cgroup .*run as root/);
});

test('a command that cannot start has the status that a shell gives', needsRmss, () => {
  assert.equal(run([pinspect, 'rmss', '-c', '32', '--', 'no-such-program']).status, 127);
  assert.equal(run([pinspect, 'rmss', '-c', '32', '--', data]).status, 126);
});

test('absurd sizes and wrong usage are named', () => {
  for (const [line, message] of [
    ['-c 0 true', /too few to run in/],
    ['-c 64k true', /the least is 1 MB/],
    ['-c 4000T true', /more than this machine's/],
    ['-c 99999999999999999999 true', /too large/],
    ['-c -5 true', /not a size/],
    ['-c 5parsecs true', /not a size/],
    ['-s 8 -f 64 -d 0 true', /less than a page/],
    ['-s 8 -f 512 -d 64k true', /more than 1000 sizes/],
    ['-c 8 -f 64 true', /either --size, or --from and --to/],
    ['-s 8 true', /either --size/],
    ['-c 8', /name a command/],
    ['-c 8 --evict /no/such/file true', /No such file/],
  ]) {
    const { status, stderr } = run([pinspect, 'rmss', ...line.split(' ')]);
    assert.equal(status, 2, line);
    assert.match(stderr, message);
  }
});
