// Which folder may include which. docs/internals/architecture.md gives the reasons.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { inProject } from '../support/harness.js';

const shared = ['base', 'sys', 'format', 'protocol', 'unwind', 'classfile', 'calltree'];

/** What the files under a path may include, besides each other. The longest path decides. */
const graph = {
  base: [],
  sys: ['base'],
  format: ['base'],
  classfile: ['base'],
  em: ['base'],
  protocol: ['base', 'sys', 'format'],
  unwind: ['base', 'sys', 'format', 'protocol'],
  calltree: ['base', 'sys', 'format', 'classfile', 'em/core'],
  measure: ['base', 'sys', 'format', 'protocol', 'agent/swtrace/hook.h'],
  agent: [...shared, 'em/core', 'measure/swtrace', 'measure/rmss'],
  'agent/sampler': ['base', 'sys', 'protocol', 'agent/cpu.h', 'agent/drain_wait.h'],
  'agent/jvm_hook': ['base', 'sys', 'protocol', 'agent/sampler/exec.h'],
  'agent/itrace': ['base', 'protocol', 'sys/maps.h', 'agent/cpu.h', 'agent/drain_wait.h'],
  // The recorder of a program that uses ITT without `pinspect record`.
  'agent/standalone': [...shared, 'agent', 'record/core', 'record/sources/itt/journals.h'],
  record: [...shared, 'measure/swtrace'],
  read: ['base', 'format', 'calltree', 'sys/machine_id.h', 'sys/private_file.h', 'protocol/asprof.h', 'unwind/elf', 'unwind/dwarf', 'unwind/symbols'],
  // perf.data has copies of stacks to unwind.
  'read/interchange/perf': ['base', 'read', 'unwind', 'sys/perf/decode.h'],
  cli: [...shared, 'measure', 'record', 'read', 'agent/perfutil/queries.h'],
};

const isUnder = (path, folder) => path === folder || path.startsWith(`${folder}/`);

function mayInclude(file, header) {
  const own = Object.keys(graph).filter((folder) => isUnder(file, folder)).sort((a, b) => b.length - a.length)[0];
  return !header.includes('..') && [own, ...graph[own]].some((folder) => isUnder(header, folder));
}

/** The C files of the product, each by the path with which it is included. */
const sources = [['src', ''], ['em/core', 'em/core/'], ['em/library', 'em/library/']].flatMap(([folder, prefix]) =>
  readdirSync(inProject(folder), { recursive: true }).filter((name) => /\.[ch]$/.test(name))
    .map((name) => ({ file: prefix + name, text: readFileSync(inProject(`${folder}/${name}`), 'utf8') })));

test('every folder of src has a place in the graph', () => {
  assert.deepEqual(readdirSync(inProject('src')).filter((folder) => !(folder in graph)), []);
});

test('a file includes only what the graph allows, by its whole path', () => {
  const includes = sources.flatMap(({ file, text }) =>
    [...text.matchAll(/^\s*#\s*include "(.*)"/gm)].map(([, header]) => ({ file, header })));
  assert.notEqual(includes.length, 0);
  assert.deepEqual(includes.filter(({ file, header }) => !mayInclude(file, header)), []);
});

test('agent code cannot include the recorder or the readers', () => {
  assert.ok(mayInclude('agent/itt/tasks.c', 'protocol/journal.h'));
  for (const file of ['agent/sampler/link.c', 'agent/jprof/agent.c', 'agent/itt/tasks.c'])
    for (const header of ['record/core/recorder.h', 'read/query/scan.h', 'cli/cli.h'])
      assert.ok(!mayInclude(file, header), `${file} may include ${header}`);
});

test('no folder is a heap of files', () => {
  const counts = {};
  for (const { file } of sources) counts[dirname(file)] = (counts[dirname(file)] ?? 0) + file.endsWith('.c');
  assert.deepEqual(Object.entries(counts).filter(([, count]) => count > 22), []);
});

test('no struct tag is defined twice', () => {
  const tags = sources.flatMap(({ text }) => text.match(/^struct pi_\w+(?= \{)/gm) ?? []);
  assert.notEqual(tags.length, 0);
  assert.deepEqual(tags.filter((tag, index) => tags.indexOf(tag) !== index), []);
});
