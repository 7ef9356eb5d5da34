// A folder includes only from the folders before it.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

const src = fileURLToPath(new URL('../../../src', import.meta.url));
const order = [
  'base', 'format', 'em', 'classfile', 'calls',
  'state', 'target', 'capture', 'recorder', 'analysis', 'output', 'import', 'heap', 'annotate',
  'itrace', 'perfutil', 'itt', 'jprof', 'fleet', 'cli',
];

/** Analysis and output work on any machine's recording, so they know no live process. */
function mayInclude(folder, other) {
  const offline = ['analysis', 'output'].includes(folder);
  if (offline && ['state', 'target', 'capture', 'recorder'].includes(other)) return false;
  return order.slice(0, order.indexOf(folder) + 1).includes(other);
}

test('every folder of src has a place in the order', () => {
  assert.deepEqual(readdirSync(src).filter((folder) => !order.includes(folder)), []);
});

test('a folder includes only from folders before it, by a path from src', () => {
  const includes = readdirSync(src, { recursive: true })
    .filter((file) => /\.[ch]$/.test(file))
    .flatMap((file) =>
      [...readFileSync(join(src, file), 'utf8').matchAll(/^\s*#\s*include "(.*)"/gm)]
        .map(([, header]) => ({ file, header })));
  assert.notEqual(includes.length, 0);
  const folderOf = (path) => path.split('/')[0];
  assert.deepEqual(
    includes.filter(({ file, header }) =>
      header.includes('..') || !mayInclude(folderOf(file), folderOf(header))),
    []);
});
