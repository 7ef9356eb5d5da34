// What a trace hook costs the thread that writes it, beside LTTng-UST.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import {
  inProject, newFolder, pinspect, program, run, scratch, succeed,
} from '../tests/e2e/support/harness.js';
import { interleave, jdk, scale } from './measure.js';
import { printTable, printTarget } from './print.js';

const NOBODY = 65534;
const enabled = `${Math.ceil(10e3 * scale) * 1000}`;
const disabled = `${Math.min(Math.ceil(500e3 * scale), 2e6) * 1000}`;

function compile(folder, name, ...options) {
  const file = join(folder, name);
  succeed(['cc', '-O2', '-pthread', '-o', file, inProject('bench/hook_cost.c'), ...options]);
  return file;
}

function cost(command, options) {
  const [ns, failures] = succeed(command, options).stdout.split(' ').map(Number);
  return { ns, failures };
}

function ours(name, mode, command) {
  return {
    name,
    measure(cwd) {
      const options = { cwd, env: { ...process.env, PINSPECT_DIR: join(cwd, 'run') } };
      const swtrace = (...args) => succeed([pinspect, 'swtrace', ...args], options);
      swtrace('init', '--mode', mode ?? 'wrap');
      if (mode) swtrace('enable', '200');
      swtrace('on');
      try {
        return cost(command, options);
      } finally {
        swtrace('free');
      }
    },
  };
}

/** A session daemon of our own. Root's would be the system's, so root hands over to nobody. */
async function startLttng(home) {
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  const options = { cwd: home, env: { ...process.env, HOME: home, LTTNG_HOME: home }, ...user };
  if (user.uid) {
    chmodSync(scratch, 0o711);
    chownSync(home, NOBODY, NOBODY);
  }
  const daemon = spawn('lttng-sessiond', ['--no-kernel'], { ...options, stdio: 'ignore' });
  const command = (args) => ['lttng', '--no-sessiond', ...args];
  while (daemon.exitCode === null && run(command(['list']), options).status !== 0)
    await setTimeout(50);
  return {
    options,
    lttng: (...args) => succeed(command(args), options),
    stop: () => daemon.kill() && once(daemon, 'close'),
  };
}

function theirs(name, { lttng, options }, session, command) {
  return {
    name,
    measure() {
      lttng('create', 'bench', ...session ?? ['--no-output']);
      lttng('enable-event', '--userspace', session ? 'bench:hook' : 'bench:other');
      lttng('start');
      const { ns } = cost(command, options);
      lttng('destroy');
      return { ns, failures: NaN };
    },
  };
}

export async function hooks() {
  const home = newFolder();
  const lib = inProject('build/lib');
  const c = compile(home, 'ours', `-I${inProject('include')}`, `-L${lib}`, `-Wl,-rpath,${lib}`,
    '-lperfutil');
  const peer = compile(home, 'peer', '-DLTTNG', `-I${inProject('bench')}`, '-llttng-ust');
  const java = [jdk.java, '-cp',
    `${inProject('build/share/java/perfutil.jar')}:${program('classes')}`, 'HookCost'];
  const daemon = await startLttng(home);
  const results = await interleave([
    ours('C', 'wrap', [c, enabled]),
    ours('C, streamed', 'stream', [c, enabled]),
    ours('C, beside a busy thread', 'wrap', [c, enabled, 'spinner']),
    ours('C, beside a writer', 'wrap', [c, enabled, 'writer']),
    ours('Java', 'wrap', [...java, enabled]),
    theirs('LTTng, snapshot mode', daemon, ['--snapshot'], [peer, enabled]),
    theirs('LTTng, to disk', daemon, [`--output=${home}/trace`], [peer, enabled]),
    ours('C, disabled', null, [c, disabled]),
    ours('Java, disabled', null, [...java, disabled]),
    theirs('LTTng, disabled', daemon, null, [peer, disabled]),
  ], (subject, folder) => subject.measure(folder)).finally(daemon.stop);

  const ns = (name) => results[name].ns;
  printTable('a hook with two numbers', results, {
    'ns of CPU time': (r) => r.ns,
    '% dropped': (r) => 100 * r.failures / enabled,
  });
  printTarget('enabled, C ÷ the faster LTTng',
    ns('C') / Math.min(ns('LTTng, snapshot mode'), ns('LTTng, to disk')), 0.2);
  printTarget('disabled, C, ns', ns('C, disabled'), 1);
  printTarget('enabled, Java ÷ C', ns('Java') / ns('C'), 2);
  printTarget('disabled, Java ÷ C', ns('Java, disabled') / ns('C, disabled'), 2);
  // Two CPUs may be threads of one core, so any busy neighbour can cost something.
  printTarget('beside a writer ÷ beside a busy thread',
    ns('C, beside a writer') / ns('C, beside a busy thread'), 1.1);
}
