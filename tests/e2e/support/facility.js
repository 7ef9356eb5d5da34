// A trace facility of a test's own.
import { after } from 'node:test';
import { join } from 'node:path';
import { inProject, newFolder, pinspect, program, run, succeed } from './harness.js';

export const jar = inProject('build/share/java/perfutil.jar');

/** The command for a class of tests/programs that uses the Java API. */
export const javaWithApi = (jdk, ...args) =>
  [jdk.java, '-cp', `${jar}:${program('classes')}`, ...args];

export const jsonLines = (text) => text.split('\n').filter(Boolean).map((line) => JSON.parse(line));

export const recordsOf = (file, type) =>
  jsonLines(succeed([pinspect, 'dump', '--json', file]).stdout)
    .filter((record) => record.type === type);

const all = [];
// So that a test that fails leaves no recorder behind.
after(() => all.forEach((facility) => facility.run([pinspect, 'swtrace', 'free'])));

export class Facility {
  /** With no scope of the test's, system majors get a cgroup that does not exist. */
  constructor(scope = '/pinspect-test-nowhere') {
    this.cwd = newFolder();
    this.dir = this.path('run');
    this.env = { ...process.env, PINSPECT_DIR: this.dir, PINSPECT_SCOPE: scope };
    all.push(this);
  }

  path(name) {
    return join(this.cwd, name);
  }

  run(command, options) {
    return run(command, { cwd: this.cwd, env: this.env, ...options });
  }

  succeed(command, options) {
    return succeed(command, { cwd: this.cwd, env: this.env, ...options });
  }

  /** Gives each line to `pinspect swtrace`. */
  do(...lines) {
    for (const line of lines) this.succeed([pinspect, 'swtrace', ...line.split(' ')]);
    return this;
  }

  info() {
    return JSON.parse(this.succeed([pinspect, 'swtrace', 'info', '--json']).stdout);
  }

  /** Saves the trace, and gives the file. */
  save(name = 'swtrace.nrm2') {
    return this.do(`get ${name}`).path(name);
  }
}
