// Copies of a JDK whose libjvm.so has been tampered with.
import assert from 'node:assert/strict';
import { copyFileSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync }
  from 'node:fs';
import { join, relative } from 'node:path';
import { newFolder, succeed } from './harness.js';

export const libjvmOf = ({ home }) =>
  join(home, readdirSync(home, { recursive: true }).find((path) => path.endsWith('/server/libjvm.so')));

/** Links to all files but the two by whose real path a JVM finds its home. */
function copyJdk(jdk, alter) {
  const home = join(newFolder(), 'jdk');
  succeed(['cp', '--recursive', '--symbolic-link', jdk.home, home]);
  const libjvm = relative(home, libjvmOf({ home }));
  for (const path of ['bin/java', libjvm]) {
    rmSync(join(home, path));
    copyFileSync(realpathSync(join(jdk.home, path)), join(home, path));
  }
  alter(join(home, libjvm));
  return { ...jdk, home, java: join(home, 'bin/java') };
}

/** Without its symbol table, and without what would lead to a separate one. */
export const stripped = (jdk) => copyJdk(jdk, (libjvm) =>
  succeed(['strip', '-R', '.note.gnu.build-id', '-R', '.gnu_debuglink', libjvm]));

/**
 * As if a release had renamed this, to a `newName` that is no longer. Without one it gets an ending
 * with the same GNU hash, so that the JVM loads.
 */
export const renamed = (jdk, name, newName) => copyJdk(jdk, (libjvm) => {
  const bytes = readFileSync(libjvm);
  assert.ok(bytes.includes(`${name}\0`), `libjvm has no ${name}`);
  for (let at; (at = bytes.indexOf(`${name}\0`)) >= 0;) {
    if (newName) {
      bytes.write(`${newName}\0`, at);
    } else {
      bytes[at + name.length - 2] += 1;
      bytes[at + name.length - 1] -= 33;
    }
  }
  writeFileSync(libjvm, bytes);
});
