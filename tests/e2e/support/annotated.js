// Records programs that make ITT calls, and reads what they said.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { inProject, newFolder, pinspect, run, succeed } from './harness.js';

export const collector = inProject('build/lib/libpinspect.so');

export class Annotated {
  constructor(file) {
    this.file = file;
  }

  read(...args) {
    return succeed([pinspect, ...args, this.file]).stdout;
  }

  records(type) {
    this.all ??= this.read('dump', '--json').trimEnd().split('\n').map((line) => JSON.parse(line));
    return this.all.filter((record) => record.type === type);
  }

  info() {
    return JSON.parse(this.read('info', '--json'));
  }

  /** The count of each row of the table of tasks, by the text that ends the row. */
  counts(...filters) {
    const table = /^ +Count +Total.*\n((?:.+\n)*)/m.exec(this.read('report', '-e', 'itt', '-n', '0', ...filters));
    const rows = table[1].matchAll(/^ *([\d,]+)(?: +(?:[\d.,]+ \S+|-)){6} {2}(.*)$/gm);
    return Object.fromEntries([...rows].map(([, count, name]) => [name, Number(count.replaceAll(',', ''))]));
  }

  events(...filters) {
    return JSON.parse(this.read('export', '-f', 'chrome', ...filters)).traceEvents;
  }

  /** The samples whose stack has this text. */
  weigher(...options) {
    const lines = this.read('export', '-f', 'collapsed', ...options).split('\n').filter(Boolean);
    return (text = '') => lines.filter((line) => line.includes(text))
      .reduce((total, line) => total + Number(/\d+$/.exec(line)[0]), 0);
  }
}

export function recordItt(command, { options = ['-e', 'itt'], env = {}, mayFail = false } = {}) {
  const cwd = newFolder();
  const result = (mayFail ? run : succeed)([pinspect, 'record', ...options, '--', ...command],
    { cwd, env: { ...process.env, ...env } });
  return Object.assign(new Annotated(join(cwd, 'pinspect.data')), result, { cwd });
}

/** With the collector alone. Gives the run, with a recording for each file that it left. */
export function runAlone(command, env = {}) {
  const cwd = newFolder();
  const result = succeed(command, { cwd, env: { ...process.env, INTEL_LIBITTNOTIFY64: collector, ...env } });
  const recordings = readdirSync(cwd).filter((name) => name.endsWith('.data'))
    .map((name) => new Annotated(join(cwd, name)));
  return { ...result, cwd, recordings };
}
