// Making and reading instruction traces.
import { join } from 'node:path';
import { newFolder, pinspect, run, succeed } from './harness.js';

export const engines = ['translate', 'step'];

/** With its symbols bound, a program does the same whatever else is loaded. */
const env = { ...process.env, LD_BIND_NOW: '1', LC_ALL: 'C' };

export function trace(options, command, more) {
  const file = join(newFolder(), 'trace.data');
  const result = run([pinspect, 'record', '-o', file, '-e', 'itrace', ...options, '--', ...command],
    { env, ...more });
  return { file, ...result };
}

/** Instructions by call path. */
export function pathsOf(file, ...options) {
  const { stdout } = succeed(
    [pinspect, 'export', '-f', 'collapsed', '--metric', 'instructions', ...options, file]);
  return Object.fromEntries([...stdout.matchAll(/(.*) (\d+)\n/g)]
    .map(([, path, count]) => [path, Number(count)]));
}

export const totalOf = (paths) => Object.values(paths).reduce((sum, count) => sum + count, 0);

/** The instructions of one function itself, on any path. */
export const ownCount = (paths, name) => totalOf(
  Object.entries(paths).filter(([path]) => path.split(';').at(-1) === name).map(([, n]) => n));

export const view = (file, name, ...options) =>
  succeed([pinspect, 'report', '--view', name, ...options, file]).stdout.trimEnd().split('\n');

/** Each instruction as function+offset and mnemonic, which no load address changes. */
export const sequenceOf = (file) => view(file, 'listing')
  .filter((line) => !line.startsWith('# thread'))
  .map((line) => /^ *[\da-f]+ {2}(.*? {2}\S+)/.exec(line)?.[1] ?? line);

/** Makes each method of TracedRequest a compiled one of its own. */
export const requestOptions = ['-Xbatch', '-XX:-TieredCompilation', '-XX:+UseSerialGC',
  '-XX:CompileCommand=quiet', '-XX:CompileCommand=dontinline,TracedRequest::*'];
