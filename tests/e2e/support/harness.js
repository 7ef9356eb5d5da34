// Runs pinspect and the programs of tests/programs as a user would.
import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

export const inProject = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
export const pinspect = process.env.PINSPECT ?? inProject('build/bin/pinspect');
export const program = (name) => inProject(`build/programs/${name}`);

export const scratch = mkdtempSync(join(tmpdir(), 'pinspect-test-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
export const newFolder = () => mkdtempSync(join(scratch, 'case-'));

export function fileWith(content, path = join(newFolder(), 'file')) {
  writeFileSync(path, content);
  return path;
}

// The time limit only ends a hang.
const defaults = { cwd: scratch, timeout: 600_000, killSignal: 'SIGKILL' };

/** As a shell gives it. */
const exitStatus = (code, signal) => code ?? 128 + constants.signals[signal];

export function run([file, ...args], options) {
  const { error, status, signal, stdout, stderr } = spawnSync(file, args, {
    ...defaults, encoding: 'utf8', maxBuffer: 1 << 29, ...options,
  });
  assert.ifError(error);
  return { status: exitStatus(status, signal), stdout, stderr };
}

/** Like run, for a command that must succeed. */
export function succeed(command, options) {
  const result = run(command, options);
  assert.equal(result.status, 0, `${command.slice(0, 12).join(' ')}\n${result.stderr}`);
  return result;
}

/** Starts a command that prints "ready PID", and waits for that. finish() ends its input. */
export async function startUntilReady([file, ...args], options) {
  const child = spawn(file, args, { ...defaults, ...options });
  // Node closes a child's input when the child ends, but the profiled program may outlive it.
  const input = child.stdin;
  child.stdin = null;
  const output = { stdout: '', stderr: '' };
  const closed = once(child, 'close');
  child.stderr.on('data', (text) => (output.stderr += text));
  const programPid = await new Promise((resolve, reject) => {
    child.stdout.on('data', (text) => {
      output.stdout += text;
      const ready = /^ready (\d+)\n/m.exec(output.stdout);
      if (ready) resolve(Number(ready[1]));
    });
    closed.then(() => reject(new Error(`ended early: ${output.stderr}`)), reject);
  });
  async function finish() {
    input.destroy();
    const status = exitStatus(...(await closed));
    return { status, ...output };
  }
  return { child, programPid, finish };
}

/** The lines that pinspect itself wrote. */
export const messages = (stderr) => stderr.match(/^pinspect: .*/gm) ?? [];

/** Test options that skip with a reason. CI has everything, so there the test runs and fails. */
export const needs = (available, reason) => (available || process.env.CI ? {} : { skip: reason });

const canSample = (where) => run([program('can_sample'), where]).status === 0;
export const needsPerf = needs(canSample('user'), 'perf_event is refused to this user');
export const needsKernel = needs(canSample('kernel'), 'this user may not sample the kernel');

/** Every JDK from 8 on, oldest first. */
export const allJdks = [
  ...succeed([inProject('scripts/find-jdks.sh'), '8']).stdout.matchAll(/(\d+) (.*)/g),
].map(([, version, home]) =>
  ({ name: `JDK ${version}`, version: Number(version), home, java: join(home, 'bin/java') }));

/** Those that get every test: the oldest from 17 on, and the newest. */
export const jdks = allJdks.filter(({ version }) => version >= 17)
  .filter((jdk, index, all) => index === 0 || jdk === all.at(-1));
assert.notEqual(jdks.length, 0, 'there is no JDK of version 17 or later');
export const otherJdks = allJdks.filter((jdk) => !jdks.includes(jdk));

/** The command for a class of tests/programs. */
export const java = (jdk, ...args) => [jdk.java, '-cp', program('classes'), ...args];

/** A jar that makes a class of tests/programs a Java agent. */
export function agentJar(jdk, name) {
  const jar = join(newFolder(), 'agent.jar');
  const manifest = fileWith(`Premain-Class: ${name}\nCan-Redefine-Classes: true\nCan-Retransform-Classes: true\n`);
  succeed([join(jdk.home, 'bin/jar'), 'cfm', jar, manifest, '-C', program('classes'), `${name}.class`]);
  return jar;
}

/** Defines a test for each engine, which it passes to the body. */
export function testEngines(name, body) {
  test(`${name} [perf]`, needsPerf, () => body('perf'));
  test(`${name} [timer]`, () => body('timer'));
}

/** Defines a test for each JDK and engine. */
export function testJdks(name, body) {
  for (const jdk of jdks) testEngines(`${name} [${jdk.name}]`, (engine) => body(engine, jdk));
}
