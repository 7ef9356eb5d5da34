// Runs JVMs with -agentlib:jprof, and reads their logs.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { workloadArguments } from '../../workloads/real.js';
import { inProject, java, newFolder, scratch, succeed } from './harness.js';
import { outputOf } from './real_programs.js';

export const env = {
  ...process.env, LD_LIBRARY_PATH: inProject('build/lib'), PINSPECT_DIR: join(scratch, 'runtime'),
};
export const agent = (options) => `-agentlib:jprof=${options}`;

/** The nodes of a log-rt, each with its columns, its name, and the names from its thread down. */
export function parseTrees(text) {
  const lines = text.trimEnd().split('\n').map((line) => line.trim().split(/ +/));
  const heading = lines.findIndex(([first]) => first === 'LV');
  const stack = [];
  return lines.slice(heading + 1).map((cells) => {
    assert.equal(cells.length, lines[heading].length);
    const node = Object.fromEntries(lines[heading].map((column, i) =>
      [column, ['NAME', 'ID'].includes(column) ? cells[i] : Number(cells[i])]));
    node.name = node.NAME.replace(/^\w:|^[0-9a-f]{8}_|\(.*/g, '').replaceAll('/', '.');
    node.parent = stack[node.LV - 1];
    stack[node.LV] = node;
    return node;
  });
}

export const pathOf = (node) => (node.parent ? `${pathOf(node.parent)} ${node.name}` : node.name);
export const total = (nodes, name, column = 'CALLS') =>
  nodes.reduce((sum, node) => sum + (node.name === name ? node[column] : 0), 0);
export const callersOf = (nodes, name) =>
  [...new Set(nodes.filter((node) => node.name === name).map((node) => node.parent.name))].sort();
export const truths = (stdout, kind) => [...stdout.matchAll(new RegExp(`^truth ${kind}:(\\S+) (.*)`, 'gm'))]
  .map(([, name, value]) => [name, Number(value)]);

function logsIn(cwd) {
  const log = (name) => readFileSync(join(cwd, name), 'utf8');
  return { cwd, log, files: () => readdirSync(cwd).sort(), trees: (name = 'log-rt.1') => parseTrees(log(name)) };
}

export function profile(jdk, options, args, cwd = newFolder()) {
  return { ...succeed(java(jdk, agent(options), ...args), { cwd, env }), ...logsIn(cwd) };
}

export function assertExactCounts({ stdout }, nodes) {
  const expected = truths(stdout, 'calls');
  assert.notEqual(expected.length, 0);
  assert.deepEqual(expected.map(([name]) => [name, total(nodes, name)]), expected);
}

/** Starts CallsOnDemand, or a program that ends in it. call(N) gives the offset that it prints. */
export async function startOnDemand(t, jdk, flags, main = 'CallsOnDemand') {
  const cwd = newFolder();
  const [file, ...args] = java(jdk, ...flags, main);
  const child = spawn(file, args, { cwd, env, stdio: ['pipe', 'pipe', 'ignore'] });
  const closed = once(child, 'close');
  t.after(() => {
    // A JVM that is killed leaves its attach socket, in the way of a later one with that pid.
    if (child.kill('SIGKILL')) rmSync(`/tmp/.java_pid${child.pid}`, { force: true });
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  assert.match((await lines.next()).value, /^ready/);
  async function call(times) {
    child.stdin.write(`${times}\n`);
    return Number(/^did \d+ at (\d+)$/.exec((await lines.next()).value)[1]);
  }
  return { child, closed, call, ...logsIn(cwd) };
}

/** Defines a test for each real workload and JDK. */
export function testInstrumented(names, onJdks) {
  for (const jdk of onJdks) {
    for (const name of names) {
      test(`${name} gives the same output with everything instrumented [${jdk.name}]`, () => {
        const outputWith = (flags) => {
          const cwd = newFolder();
          return outputOf(name, succeed([jdk.java, ...workloadArguments(name, flags)], { cwd, env }), cwd);
        };
        const logs = logsIn(newFolder());
        assert.deepEqual(outputWith([agent(`calltree,start,nopidx,treesize=16,logpath=${logs.cwd}`)]), outputWith([]));
        assert.match(logs.log('log-rt.1'), /M:java\/util\/HashMap\.get\(/);
      });
    }
  }
}
