// The manual's links lead somewhere, and its tutorial finds what it says.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { inProject, jdks, newFolder, pinspect, succeed } from '../support/harness.js';

const pages = ['README.md', 'CHANGELOG.md', ...readdirSync(inProject('docs'), { recursive: true })
  .filter((name) => name.endsWith('.md')).map((name) => `docs/${name}`)].map((page) => inProject(page));

const anchorsOf = (page) => readFileSync(page, 'utf8').match(/(?<=^#+ ).*/gm)
  .map((heading) => heading.toLowerCase().replace(/[^\w -]/g, '').replaceAll(' ', '-'));

test('each link of the manual leads to a file and a heading', () => {
  const links = pages.flatMap((page) => [...readFileSync(page, 'utf8').matchAll(/\]\(([^)#:]*)#?([^):]*)\)/g)]
    .map(([, file, anchor]) => ({ page, file: file ? join(dirname(page), file) : page, anchor })));
  assert.ok(links.length > 100);
  assert.deepEqual(links.filter(({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor))), []);
});

test('the tutorial finds the regular expression, and then the lock', () => {
  const cwd = newFolder();
  const java = join(jdks[0].home, 'bin/java');
  const output = (...args) => succeed([pinspect, ...args], { cwd }).stdout;
  succeed([`${java}c`, '-d', cwd, inProject('docs/guides/Orders.java')]);

  output('record', '-e', 'cpu,lock', '--', java, 'Orders');
  assert.match(output('explain'), /^1\. .* waiting for locks\n.*The holder was in java\.lang\.Thread\.sleep.*\n.*\n +\d+% +Orders\.book/);
  assert.match(output('report', '--callers', 'Pattern.compile', '--lines'),
    /String\.replaceAll:\d+\n.* Orders\.normalize:15$/m);
  assert.match(output('report', '-e', 'lock', '--metric', 'ns'),
    /waited in .* Orders\.book .*\n(.*\n)*? +held in .*Thread\.sleep.* < Orders\.book/);
});
