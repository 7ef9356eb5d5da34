// Programs that run before pinspect does, as other users, and in cgroups of the test's own.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { needs, newFolder, pinspect, program, scratch, startUntilReady, succeed } from './harness.js';
import { Profile } from './profile.js';

export const needsRoot = needs(process.getuid() === 0, 'only root can be another user');
export const asNobody = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];

/** A folder that every user can write, with copies of pinspect and of these programs. */
export function publicFolder(...names) {
  const folder = newFolder();
  fs.chmodSync(scratch, 0o755);
  fs.chmodSync(folder, 0o777);
  for (const file of ['bin/pinspect', 'lib/libpinspect.so', 'lib/libpinspect-jvm.so', 'lib/libpinspect-sampler.so'])
    fs.cpSync(join(dirname(pinspect), '..', file), join(folder, file));
  for (const name of names) fs.cpSync(program(name), join(folder, name), { recursive: true });
  return folder;
}

/** Runs the body beside a program that prints "ready PID", which must end well afterwards. */
export async function whileRunning(command, body, options) {
  const running = await startUntilReady(command, options);
  let ended;
  try {
    await body(running);
  } finally {
    ended = await running.finish();
  }
  assert.deepEqual({ status: ended.status, stderr: ended.stderr }, { status: 0, stderr: '' });
  assert.match(ended.stdout, /^ready \d+\n$/);
}

/** Records for a time. `target` is a pid, or options. `command` stands for pinspect. */
export function recordRunning(target, { seconds = 0.5, command = [pinspect], ...settings } = {}) {
  const profile = new Profile(settings);
  fs.chmodSync(dirname(profile.file), 0o777);
  const options = Array.isArray(target) ? target : ['-p', `${target}`];
  return Object.assign(profile,
    succeed([...command, 'record', ...profile.options, '-d', `${seconds}s`, ...options]));
}

export async function until(condition, what) {
  for (let tries = 0; !condition(); tries++) {
    assert.ok(tries < 6000, `gave up waiting until ${what}`);
    await sleep(10);
  }
}

export const childrenOf = (pid) =>
  fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);

function ownCgroup() {
  const [, mount] = /^\S+ (\S+) cgroup2 /m.exec(fs.readFileSync('/proc/self/mounts', 'utf8')) ?? [];
  const [, name] = /^0::(.*)/m.exec(fs.readFileSync('/proc/self/cgroup', 'utf8')) ?? [];
  try {
    fs.accessSync(join(mount, name), fs.constants.W_OK);
    return { mount, name };
  } catch {
    return undefined;
  }
}

export const needsCgroup = needs(ownCgroup(), 'this user may not make a cgroup');

/** Gives the body a new cgroup: its folder, its name, and the words that start a command in it. */
export async function withCgroup(body) {
  const { mount, name } = ownCgroup();
  const folder = fs.mkdtempSync(join(mount, name, 'pinspect-test-'));
  const inner = join(folder, 'inner');
  fs.chmodSync(folder, 0o755);
  fs.mkdirSync(inner);
  try {
    await body({
      folder,
      name: folder.slice(mount.length),
      enter: ['sh', '-c', 'echo $$ >"$0/cgroup.procs" && exec "$@"', inner],
    });
  } finally {
    await until(() => fs.readFileSync(join(folder, 'cgroup.events'), 'utf8').includes('populated 0'),
      'the cgroup is empty');
    fs.rmdirSync(inner);
    fs.rmdirSync(folder);
  }
}
