// Real ClickHouse servers on loopback, simulated hosts, and a front that can interfere.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, rmSync, statfsSync } from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { buffer } from 'node:stream/consumers';
import { inProject, newFolder, pinspect, program, scratch } from './harness.js';

const environment = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^PINSPECT_(USER|PASS|CA)|_proxy$/i.test(name)));

/** Starts a command without blocking, so that a front can answer it. `ended` gives what run() does. */
export function start([file, ...args], env = {}) {
  const child = spawn(file, args,
    { cwd: scratch, env: { ...environment, ...env }, timeout: 600_000, killSignal: 'SIGKILL' });
  const started = { child, stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'])
    child[stream].setEncoding('utf8').on('data', (text) => (started[stream] += text));
  started.ended = once(child, 'close').then(([code, signal]) =>
    ({ status: code ?? signal, stdout: started.stdout, stderr: started.stderr }));
  return started;
}

export const attempt = (args, env) => start([pinspect, ...args], env).ended;

export async function complete(command, env) {
  const result = await start(command, env).ended;
  assert.equal(result.status, 0, `${command.join(' ')}\n${result.stderr}`);
  return result;
}

/** Gives the answer as text. */
export async function sql(url, statement) {
  const request = http.request(url, { method: 'POST', agent: false }).end(statement);
  const [response] = await once(request, 'response');
  const text = `${await buffer(response)}`.trim();
  assert.equal(response.statusCode, 200, text);
  return text;
}

/** Each insert makes dozens of files, which some disks are very slow to make and delete. */
function folderInMemory() {
  const { bavail, bsize } = existsSync('/dev/shm') ? statfsSync('/dev/shm') : {};
  return bavail * bsize > 2 ** 31 ? mkdtempSync('/dev/shm/pinspect-test-') : newFolder();
}

/** `kind` is single or cluster. obey() takes "kill N" and "start N"; stop() deletes the folder. */
export async function startClickHouse(kind, folder = folderInMemory()) {
  const child = spawn(inProject('scripts/clickhouse.sh'), [kind, folder],
    { stdio: ['pipe', 'pipe', 'inherit'] });
  const ended = once(child, 'exit');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const { value: ready } = await lines.next();
  assert.match(ready ?? '', /^ready /);
  return {
    pid: child.pid,
    urls: ready.split(' ').slice(1),
    async obey(line) {
      child.stdin.write(`${line}\n`);
      assert.equal((await lines.next()).value, 'done');
    },
    async stop() {
      child.stdin.end();
      await ended;
      rmSync(folder, { recursive: true });
    },
  };
}

/** Whether each of the cluster's replicas has fetched all that the others have stored. */
export async function isReplicated({ urls }) {
  const lagging = `SELECT count() FROM system.replicas
    WHERE is_readonly OR log_pointer <= log_max_index AND log_max_index > 0 OR queue_size > merges_in_queue`;
  const blocks = `SELECT database, table, partition, max(max_block_number) FROM system.parts
    WHERE active GROUP BY database, table, partition ORDER BY database, table, partition`;
  // It fails while a server has no session with ZooKeeper.
  for (const url of urls) if (await sql(url, lagging).catch(String) !== '0') return false;
  const [a, b, c, d] = await Promise.all(urls.map((url) => sql(url, blocks)));
  return a === b && c === d;
}

/** Writes a folder for each host, with a file a minute drawn from `source`. Gives the folders. */
export async function simulate(source, { name, hosts = 1, from, minutes = 1, hertz = 10, extras }) {
  const folder = newFolder();
  await complete([program('simulated_hosts'), ...(extras ? ['-x'] : []), source, folder, name,
    ...[hosts, from, minutes, hertz].map(String)]);
  return readdirSync(folder).map((host) => join(folder, host));
}

/**
 * Runs the body with the URL of a server of its own. `handle` gets each request, as { url, headers,
 * body, inserts }, and a function that passes it on to a URL. It gives { status, headers, body }, or
 * nothing to cut the connection.
 */
export async function withFront(handle, body, tls) {
  const server = tls ? https.createServer(tls) : http.createServer();
  server.on('request', async (incoming, outgoing) => {
    const { url, headers } = incoming;
    const content = await buffer(incoming).catch(() => undefined);
    const passOn = (target, sent = content) => new Promise((resolve) => {
      const onward = http.request(target + url, { method: 'POST', agent: false, headers }, (answer) =>
        resolve(buffer(answer).then((bytes) => ({ status: answer.statusCode, body: bytes }), () => undefined)));
      onward.on('error', () => resolve(undefined));
      if (sent === content) onward.end(sent);
      else onward.write(sent, () => onward.destroy());
    });
    const inserts = /INSERT\+INTO\+\S*\.(\w+)/.exec(url)?.[1];
    const answer = content && await handle({ url, headers, body: content, inserts }, passOn);
    if (answer) outgoing.writeHead(answer.status, answer.headers).end(answer.body);
    else outgoing.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    return await body(`${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`);
  } finally {
    server.closeAllConnections();
    server.close();
  }
}
