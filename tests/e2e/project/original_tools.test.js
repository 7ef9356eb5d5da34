// docs/reference/original-tools.md has every name of the originals and of ours, and claims nothing that is missing.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { inProject, jdks, pinspect, run, succeed } from '../support/harness.js';

const read = (...paths) => paths.map((path) => readFileSync(inProject(path), 'utf8')).join('\n');
const sectionsOf = (text) => new Map(text.split(/^## /m).slice(1).map((part) => part.split(/\n(.*)/s, 2)));
const codeIn = (text) => [...text.matchAll(/`([^`]+)`/g)].map(([, code]) => code);
const wordsOf = (text) => new Set(text.match(/[\w-]+/g));
const without = (names, known) => [...names].filter((name) => !known.has(name));

const page = read('docs/reference/original-tools.md');
const rows = [...sectionsOf(page)].flatMap(([section, text]) =>
  [...text.matchAll(/^\|(.*?)\|(.*?)\|.*\|$/gm)].map(([, original, here]) =>
    ({ section, original: codeIn(original), here: here.trim() === 'the same' ? codeIn(original) : codeIn(here) })));
const originalsIn = (section) => rows.filter((row) => row.section === section).flatMap((row) => row.original);

const classes = read('java/com/ibm/perfutil/Trace.java', 'java/com/ibm/perfutil/PerfUtil.java');
const headers = read('include/perfutil.h', 'include/ittnotify.h', 'include/em.h');
const allHelp = run([jdks[0].java, `-agentpath:${inProject('build/lib/libjprof.so')}=ALLHELP`]).stdout;

test('each section has exactly the original tool\'s names', () => {
  const listed = sectionsOf(read('tests/e2e/project/original_names.txt'));
  assert.deepEqual([...listed.keys()], [...new Set(rows.map((row) => row.section))]);
  for (const [section, names] of listed)
    assert.deepEqual(originalsIn(section).sort(), names.trim().split(/\s+/).sort(), section);
});

test('each of our functions, methods and JProf options is on the page', () => {
  const kinds = [
    read('include/perfutil.h').match(/(?<=^(int |uint64_t |void \*|const char \*))\w+(?=\()/gm),
    classes.match(/(?<=public static (native )?\w+ )\w+(?=\()/g),
    allHelp.match(/(?<=^ {2}(\w+ \| )?)[A-Z]\w+/gm),
  ];
  for (const names of kinds) assert.deepEqual(without(names, new Set(codeIn(page))), []);
});

test('each function and option that it names as ours exists', () => {
  for (const { section, here } of rows) {
    const known = wordsOf(section === 'JProf\'s options' ? allHelp : headers.replace(/\/\*.*?\*\//gs, ''));
    assert.deepEqual(without(here.filter((name) => !name.startsWith('pinspect ')), known), [], section);
  }
  const inJava = [...originalsIn('PerfUtil\'s queries'), ...originalsIn('The Trace class')];
  assert.deepEqual(without(inJava, wordsOf(classes.match(/public static .*/g).join())), []);
});

test('each command that it names has those options', () => {
  const commands = rows.flatMap((row) => row.here).filter((name) => name.startsWith('pinspect '));
  for (const [, command, ...words] of commands.map((line) => line.split(' ')))
    assert.deepEqual(without(words, wordsOf(succeed([pinspect, 'help', command]).stdout)), [], command);
});
