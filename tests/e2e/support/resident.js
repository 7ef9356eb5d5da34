// A running JVM to attach to, and what it holds.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { java, pinspect, program, startUntilReady, succeed } from './harness.js';
import { Profile } from './profile.js';

export const inProc = (pid, name) => readFileSync(`/proc/${pid}/${name}`, 'utf8');

/** The command for Resident.java. From JDK 21 on, a JVM warns of an agent unless it expects one. */
export const resident = (jdk, mode, flags = []) => java(jdk,
  ...(jdk.version >= 21 ? ['-XX:+EnableDynamicAgentLoading'] : []), ...flags,
  'Resident', ...mode.split(' '));

/** Gives the body the pid of the running command, which must then end as if nothing had happened. */
export async function whileRunning(command, body, output = /^ready \d+\ndone\n$/) {
  const { child, programPid, finish } = await startUntilReady(command);
  let result;
  try {
    await body(programPid, child);
  } finally {
    result = await finish();
  }
  assert.match(result.stdout, output);
  assert.deepEqual([result.status, result.stderr], [0, '']);
  return result.stdout;
}

/** The command that records the process. Without an engine, perf_event is refused to it. */
export const attaching = (profile, pid, ...options) => [
  ...(profile.options.includes('--engine') ? [] : [program('without_perf')]),
  pinspect, 'record', ...profile.options, '-p', `${pid}`, ...options,
];

/** Records for longer each time until the frame has that many milliseconds, however busy we are. */
export function attach(pid, frame, { ms = 60, ...settings } = {}) {
  for (let duration = 2.5 * ms; ; duration *= 3) {
    const profile = new Profile(settings);
    succeed(attaching(profile, pid, '-d', `${duration}ms`));
    if (profile.total(frame) >= ms) return profile;
    assert.ok(duration < 60_000, `too few samples in ${frame}${profile.describe()}`);
  }
}

export function startRecorder(pid, ...options) {
  const profile = new Profile();
  const [file, ...args] = attaching(profile, pid, ...options);
  const recorder = spawn(file, args, { stdio: 'ignore' });
  return { profile, recorder, ended: once(recorder, 'close') };
}

export async function until(what, holds) {
  for (const start = Date.now(); !holds(); await sleep(5))
    assert.ok(Date.now() - start < 300_000, `it never came true that ${what}`);
}

/** Reads each entry of a folder of /proc, but for those that go meanwhile. */
function readEach(folder, read) {
  return readdirSync(folder).flatMap((entry) => {
    try {
      return [read(`${folder}/${entry}`)];
    } catch {
      return [];
    }
  });
}

export const threadNames = (pid) =>
  readEach(`/proc/${pid}/task`, (task) => readFileSync(`${task}/comm`, 'utf8').trimEnd());

/** Without those that a JVM opens for a moment: classes, and what tells of its limits. */
const openFiles = (pid) => readEach(`/proc/${pid}/fd`, readlinkSync)
  .filter((file) => !/\.class$|^\/sys\/|^\/proc\/[a-z]/.test(file))
  .map((file) => file.replace(/:\[\d+\]$/, '')).sort();

export const timersOf = (pid) => inProc(pid, 'timers').match(/^ID:/gm)?.length ?? 0;
export const untilSampling = (pid) => until('it has timers', () => timersOf(pid) > 0);

export function untilWorked(pid, ms) {
  const userMs = () => 10 * Number(inProc(pid, 'stat').split(' ')[13]);
  const start = userMs();
  return until(`it has worked for ${ms} ms`, () => userMs() > start + ms);
}

export async function assertDetaches(pid) {
  await until('the pool is gone', () => !inProc(pid, 'maps').includes('memfd:pinspect'));
  await until('our thread has ended', () => !threadNames(pid).includes('pinspect'));
  assert.equal(timersOf(pid), 0);
}

/** What must be the same after any number of recordings. */
export const holdings = (pid) => ({
  threads: threadNames(pid).sort(),
  descriptors: openFiles(pid),
  signals: inProc(pid, 'status').match(/^Sig(Cgt|Ign).*/gm),
  copies: new Set(inProc(pid, 'maps').match(/\S*libpinspect\S*/g)).size,
});

/** Flags under which a JVM starts and ends no thread, and uses no new memory, by itself. */
export const steady = [
  '-XX:+UseSerialGC', '-Xms16m', '-Xmx16m', '-XX:+AlwaysPreTouch', '-XX:TieredStopAtLevel=1',
  '-XX:CICompilerCount=1',
];
