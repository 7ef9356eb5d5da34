// Whether we and perf agree on where native servers and a parallel build spend their CPU time.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { inProject, pinspect, run, succeed } from '../tests/e2e/support/harness.js';
import { asNobody, until, withCgroup } from '../tests/e2e/support/running.js';
import { interleave, scale } from './measure.js';
import { printTable, printTarget } from './print.js';
import { perf } from './profilers.js';

const PORT = '38471';
const seconds = Math.ceil(5 * scale);
const postgres = (name) => join('/usr/lib/postgresql', fs.readdirSync('/usr/lib/postgresql').at(-1), 'bin', name);

/** Each gives a command. A server also has a probe, a load, and a signal that ends it. */
const programs = {
  PostgreSQL(cwd) {
    const at = ['-h', '127.0.0.1', '-p', PORT, '-U', 'bench'];
    succeed([...asNobody, postgres('initdb'), '-N', '-U', 'bench', 'data'], { cwd });
    return {
      command: [...asNobody, postgres('postgres'), '-D', 'data', '-F', '-k', cwd, '-h', '127.0.0.1', '-p', PORT],
      probe: [postgres('pgbench'), '-i', ...at, 'postgres'],
      load: [postgres('pgbench'), '-c', '2', '-T', `${seconds}`, ...at, 'postgres'],
      pidFile: 'data/postmaster.pid',
    };
  },
  Redis: () => ({
    command: ['redis-server', '--bind', '127.0.0.1', '--port', PORT, '--save', '', '--pidfile', 'pid'],
    probe: ['redis-cli', '-p', PORT, 'ping'],
    load: ['redis-benchmark', '-p', PORT, '-q', '-P', '8', '-t', 'set,get,lpush,zadd', '-r', '100000', '-n', `${seconds * 2e5}`],
    pidFile: 'pid',
  }),
  nginx(cwd) {
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path .;`).join(' ');
    fs.writeFileSync(join(cwd, 'index.html'), 'x'.repeat(4000));
    fs.writeFileSync(join(cwd, 'conf'), `daemon off; pid pid; events {}
      http { access_log off; ${temporary} server { listen 127.0.0.1:${PORT}; root .; } }`);
    const load = (time) => ['wrk', '-t1', '-c16', `-d${time}`, `http://127.0.0.1:${PORT}/`];
    return { command: ['nginx', '-p', cwd, '-c', 'conf', '-e', 'stderr'], probe: load(1), load: load(seconds), pidFile: 'pid' };
  },
  'make -j2'(cwd) {
    const objects = ['base', 'sys', 'format'].flatMap((folder) => fs.readdirSync(inProject(`src/${folder}`))
      .filter((name) => name.endsWith('.c')).map((name) => `${folder}-${name.slice(0, -2)}.o`));
    fs.writeFileSync(join(cwd, 'Makefile'), `all: ${objects.join(' ')}
%.o:\n\t-@cc -O2 -w -D_GNU_SOURCE -iquote '${inProject('src')}' -c '${inProject('src')}'/$$(echo $* | sed 's|-|/|').c -o $@\n`);
    return { command: ['make', '-s', '-j2'] };
  },
};

const named = (path) => (/kernel|vmlinux/.test(path) ? 'kernel' : basename(path));
const profilers = [{
  name: 'pinspect',
  prefix: () => [pinspect, 'record', '-o', 'profile', '--'],
  shares: (cwd) => succeed([pinspect, 'report', '--view', 'tprof', 'profile'], { cwd }).stdout
    .split(/^\)\) /m).find((section) => section.startsWith('Module\n')).matchAll(/^ MOD +\d+ +(\S+) +(.*)/gm),
}, {
  name: 'perf',
  // Events that a command inherits end before a process frees its memory, and so miss that time.
  prefix: ({ name, enter }) => ['perf', 'record', '-q', '-o', 'profile', '-a', '-e', 'cpu-clock', '-G', name,
    '-c', '1003000', '--no-buildid-cache', '--no-bpf-event', '--synth=no', '--', ...enter],
  shares: (cwd) => succeed(['perf', 'report', '-i', 'profile', '--stdio', '--sort', 'dso'], { cwd }).stdout
    .matchAll(/^ +(\S+)% +(\S+)/gm),
}];

async function measure(prepare, { prefix, shares }, cwd) {
  fs.chmodSync(join(cwd, '..'), 0o755);
  fs.chmodSync(cwd, 0o777);
  const { command, probe, load, pidFile } = prepare(cwd);
  await withCgroup(async (cgroup) => {
    const [file, ...args] = [...prefix(cgroup), ...command];
    const ended = once(spawn(file, args, { cwd, stdio: 'ignore' }), 'close');
    if (load) {
      await until(() => run(probe).status === 0, 'the server answers');
      succeed(load);
      process.kill(Number.parseInt(fs.readFileSync(join(cwd, pidFile), 'utf8')), 'SIGTERM');
    }
    await ended;
  });
  return Object.fromEntries([...shares(cwd)].map(([, share, path]) => [named(path), Number(share)]).filter(([, share]) => share > 0));
}

export async function modules() {
  if (perf.absent || process.getuid() !== 0) return console.log('not measured: it needs root and perf');
  for (const [name, prepare] of Object.entries(programs)) {
    const { pinspect: own, perf: peer } = await interleave(profilers, (...args) => measure(prepare, ...args));
    const rows = Object.fromEntries(Object.keys({ ...own, ...peer }).map((module) => [module, [own[module] || 0, peer[module] || 0]])
      .filter(([, shares]) => Math.max(...shares) >= 1));
    printTable(name, rows, { 'pinspect %': (r) => r[0], 'perf %': (r) => r[1] });
    printTarget('points from perf', Math.max(...Object.values(rows).map(([a, b]) => Math.abs(a - b))), 3);
  }
}
