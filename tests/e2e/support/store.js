// A shop on one of several real HTTP servers, and a client for it.
import { existsSync, readFileSync } from 'node:fs';
import { Agent, get } from 'node:http';
import { join } from 'node:path';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { inProject, needs, newFolder, pinspect, succeed } from './harness.js';
import { Profile } from './profile.js';
import { until, whileRunning } from './running.js';

const jars = readFileSync(inProject('tests/programs/servers/class_path.txt'), 'utf8').trim().split('\n');
export const needsServers = needs(jars.every(existsSync), 'Tomcat, Jetty, Netty or H2 is not installed');

let classes;

/** The command that starts the store, with its files in the folder. */
export function storeCommand(jdk, server, folder, flags = []) {
  if (!classes) {
    succeed([inProject('scripts/javac.sh'), classes = newFolder(), '-g', '-nowarn', inProject('tests/programs/servers/Store.java')],
      { env: { ...process.env, CLASSPATH: jars.join(':') } });
  }
  const quietly = [...jdk.version >= 21 ? ['-XX:+EnableDynamicAgentLoading'] : [],
    ...jdk.version >= 24 ? ['--sun-misc-unsafe-memory-access=allow'] : []];
  return [jdk.java, ...quietly, ...flags, '-cp', [classes, ...jars].join(':'), 'Store', server, folder];
}

export class Client {
  #agent = new Agent({ keepAlive: true });

  constructor(folder) {
    this.port = Number(readFileSync(join(folder, 'port'), 'utf8'));
  }

  /** The status, the headers but the date, and the body. */
  async get(path, headers = {}) {
    const [response] = await once(get({ host: '127.0.0.1', port: this.port, path, headers, agent: this.#agent }), 'response');
    return [response.statusCode, { ...response.headers, date: '' }, await text(response)];
  }

  /** Sends so many requests on each of several connections. */
  repeat(path, count, connections = 1) {
    return Promise.all(Array.from({ length: connections }, async () => {
      for (let i = 0; i < count; i++) await this.get(path);
    }));
  }

  close() {
    this.#agent.destroy();
  }
}

/** Gives the body a client and the store's pid. */
export function withStore(jdk, server, body, flags = [], options = {}) {
  const folder = newFolder();
  return whileRunning(storeCommand(jdk, server, folder, flags), async ({ programPid }) => {
    const client = new Client(folder);
    await body(client, programPid).finally(() => client.close());
  }, options);
}

/** Records the store while the body runs, from when a request shows that the probes are in. */
export async function recordStore(client, pid, options, body) {
  const profile = new Profile({ interval: 10, options });
  const recorder = spawn(pinspect, ['record', ...profile.options, '-p', `${pid}`], { stdio: 'ignore' });
  const closed = once(recorder, 'close');
  try {
    await until(() => existsSync(profile.file), 'the recording has begun');
    for (let tries = 0; !/GET \/ping/.test(succeed(['sh', '-c', '"$0" report -e requests "$1"; true', pinspect, profile.file]).stdout); tries++) {
      if (tries === 3000) throw new Error('no request became a task');
      await client.get('/ping');
    }
    await body();
    // A response may leave just before its task ends.
    await client.get('/pack');
  } finally {
    recorder.kill();
    await closed;
  }
  return profile;
}
