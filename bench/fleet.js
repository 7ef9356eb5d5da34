// 1,000 simulated hosts push 10 minutes at 100 Hz, and the fleet's flame graph is fetched.
// Each host runs one of the real workloads: its samples are drawn from a recording of that.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { complete, isReplicated, simulate, sql, startClickHouse } from '../tests/e2e/support/clickhouse.js';
import { newFolder, pinspect, succeed } from '../tests/e2e/support/harness.js';
import { sum } from '../tests/e2e/support/profile.js';
import { workloadArguments, workloads } from '../tests/workloads/real.js';
import { inFolder, interleave, jdk, scale, timed } from './measure.js';
import { printTable, printTarget } from './print.js';

const MINUTES = 10;
const HERTZ = 100;
const START = Date.UTC(2025, 2, 14, 12, 0, 20) / 1000;
const TICKS = 100;

async function inParallel(items, work) {
  const queue = [...items];
  await Promise.all(Array.from({ length: availableParallelism() + 1 }, async () => {
    while (queue.length > 0) await work(queue.shift());
  }));
}

/** Gives each host's service and folder, the services taking turns. */
async function simulateFleet(folder) {
  const services = Object.keys(workloads), fleet = [];
  const hosts = Math.ceil(1000 * scale / services.length);
  for (const service of services)
    await inFolder((cwd) => succeed([pinspect, 'record', '-i', '100us', '-o', join(folder, service), '--',
      jdk.java, ...workloadArguments(service)], { cwd }));
  await inParallel(services, async (service) => {
    const folders = await simulate(join(folder, service),
      { name: service, hosts, from: START, minutes: MINUTES, hertz: HERTZ });
    fleet.push(...folders.map((path, turn) => ({ service, path, turn })));
  });
  return fleet.sort((a, b) => a.turn - b.turn);
}

/** The fields of /proc/PID/stat from `first` on are a user and a system time. */
function cpuSeconds(pid, first) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/.*\) /, '0 0 ').split(' ');
  return (Number(fields[first]) + Number(fields[first + 1])) / TICKS;
}

const serverSeconds = ({ pid }) => sum(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')
  .trim().split(' ').map((child) => cpuSeconds(child, 13)));
const pushSeconds = () => cpuSeconds(process.pid, 15);

async function ingest(store, fleet) {
  const before = { server: serverSeconds(store), push: pushSeconds(), time: performance.now() };
  await inParallel(fleet.entries(), ([i, { service, path }]) => complete([pinspect, 'push', '--once', '--retry-for', '10m',
    '--to', store.urls[i % store.urls.length], '--label', `service=${service}`, path]));
  while (store.urls.length > 1 && !await isReplicated(store)) await sleep(100);
  const seconds = (performance.now() - before.time) / 1000;
  return { seconds, server: serverSeconds(store) - before.server, push: pushSeconds() - before.push };
}

/** Of one copy of the data. */
async function storedBytes({ urls }, tables) {
  const sizes = urls.filter((_, i) => i % 2 === 0).map((url) =>
    sql(url, `SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND match(table, '^(${tables})')`));
  return sum((await Promise.all(sizes)).map(Number));
}

function queries(store, samples) {
  const from = ['--from', store.urls[0]];
  const subjects = Object.entries({
    'flame graph of the fleet': ['export', '-o', 'fleet.html'],
    'the same with every stack': ['export', '-o', 'fleet.html', '--max-stacks', '0'],
    'flame graph of a service': ['export', '-o', 'fleet.html', '--label', 'service=h2'],
    'report of the fleet': ['report'],
    'diff of a service\'s two halves': ['diff', '--label', 'service=h2', '--until', `${START + 300}`, '--vs', '--since', `${START + 300}`],
  }).map(([name, [command, ...args]]) => ({ name, command: [pinspect, command, ...from, ...args] }));
  const report = succeed([pinspect, 'report', ...from]).stdout;
  assert.equal(Number(/^Samples +([\d,]+)/m.exec(report)[1].replaceAll(',', '')), samples);
  return interleave(subjects, ({ command }, cwd) => {
    const before = serverSeconds(store);
    const { wall, cpu, megabytes } = timed(command, cwd);
    return { wall, cpu, megabytes, server: serverSeconds(store) - before };
  });
}

/** As hosts do that follow a folder: one push for each file. */
async function oneMoreMinute(store, folder) {
  const folders = await simulate(join(folder, 'h2'),
    { name: 'late', hosts: Math.ceil(200 * scale), from: START + 60 * MINUTES, hertz: HERTZ });
  return (await ingest(store, folders.map((path) => ({ service: 'h2', path })))).server / folders.length;
}

async function measure(kind, fleet, folder) {
  const store = await startClickHouse(kind, newFolder());
  const samples = fleet.length * MINUTES * 60 * HERTZ;
  try {
    await inFolder((empty) => complete([pinspect, 'push', '--once', '--to', store.urls[0],
      ...(kind === 'cluster' ? ['--cluster', 'fleet'] : []), empty]));
    const result = await ingest(store, fleet);
    const stacks = Number(await sql(store.urls[0], 'SELECT uniqExact(id) FROM pinspect.stacks'));
    assert.ok(stacks > 20_000, `the workloads gave only ${stacks} distinct stacks, which would be too easy`);
    const answers = await queries(store, samples);
    printTable(`queries, ${kind}`, answers, {
      'seconds': (r) => r.wall,
      'servers\' CPU s': (r) => r.server,
      'own CPU s': (r) => r.cpu,
      'peak MB': (r) => r.megabytes,
    });
    return {
      ...result,
      samples,
      flame: answers['flame graph of the fleet'].wall,
      stacks,
      profileBytes: await storedBytes(store, 'profiles'),
      nameBytes: await storedBytes(store, 'stacks|functions'),
      fileSeconds: await oneMoreMinute(store, folder),
    };
  } finally {
    await store.stop();
  }
}

export const fleet = () => inFolder(async (folder) => {
  const hosts = await simulateFleet(folder);
  const fileBytes = sum(hosts.flatMap(({ path }) => readdirSync(path).map((name) => statSync(join(path, name)).size)));
  const results = {};
  for (const kind of (process.env.STORES ?? 'single cluster').split(' '))
    results[kind] = await measure(kind, hosts, folder);
  for (const { path } of hosts) rmSync(path, { recursive: true });

  const aDay = (bytes) => bytes / hosts.length / MINUTES * 1440 / 1e6;
  printTable(`${hosts.length} hosts`, results, {
    'seconds': (r) => r.seconds,
    'k samples/s': (r) => r.samples / r.seconds / 1000,
    'push, CPU µs a sample': (r) => r.push * 1e6 / r.samples,
    'servers, the same': (r) => r.server * 1e6 / r.samples,
    'servers, CPU ms a single file': (r) => r.fileSeconds * 1000,
  });
  printTable(`storage (the files: ${aDay(fileBytes).toFixed(0)} MB a host and day)`, results, {
    'profiles, MB a host and day': (r) => aDay(r.profileBytes),
    'distinct stacks': (r) => r.stacks,
    'bytes for each': (r) => r.nameBytes / r.stacks,
  });
  for (const [kind, { seconds, samples, flame }] of Object.entries(results)) {
    printTarget(`${kind}: seconds for 500,000 samples`, seconds * 500_000 / samples, 1);
    printTarget(`${kind}: seconds for the flame graph`, flame, 2);
  }
});
