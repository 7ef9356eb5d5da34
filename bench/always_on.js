// What an always-on recording takes of one CPU, on a Tomcat that serves a file and on an idle one.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { pinspect, run, succeed } from '../tests/e2e/support/harness.js';
import { until } from '../tests/e2e/support/running.js';
import { inFolder, interleave, jdk, scale } from './measure.js';
import { printTable, printTarget } from './print.js';
import { recordingIn } from './profilers.js';
import { cpuUs, growthIn, whileRecording } from './warm_jvm.js';

const TOMCAT = process.env.TOMCAT ?? ['embed-core', 'annotations-api', 'juli'].map((name) => `/usr/share/java/tomcat10-${name}.jar`).join(':');
const PORT = 38472;
const FILES = {
  'conf/server.xml': `<Server port="-1"><Service name="s"><Connector address="127.0.0.1" port="${PORT}"/>
    <Engine name="e" defaultHost="localhost"><Host name="localhost" appBase="webapps"/></Engine></Service></Server>`,
  'conf/web.xml': `<web-app><servlet><servlet-name>files</servlet-name>
    <servlet-class>org.apache.catalina.servlets.DefaultServlet</servlet-class></servlet>
    <servlet-mapping><servlet-name>files</servlet-name><url-pattern>/</url-pattern></servlet-mapping></web-app>`,
  'webapps/ROOT/file': 'x'.repeat(4000),
};
const load = (/** @type {number} */ seconds) => ['-t1', '-c16', `-d${seconds}`, `http://127.0.0.1:${PORT}/file`];

/** Starts JFR or our recorder, gives the body the recorder's pid if there is one, and stops it. */
async function whileProfiled(/** @type {number} */ pid, /** @type {string} */ events, /** @type {string} */ folder, /** @type {Function} */ body) {
  const jcmd = (/** @type {string[]} */ ...words) => succeed([join(jdk.home, 'bin/jcmd'), `${pid}`, ...words]);
  if (events === 'jfr') jcmd('JFR.start', 'name=own', 'settings=profile');
  if (events === 'jfr' || !events) return body().finally(() => events && jcmd('JFR.stop', 'name=own'));
  const options = events.includes(',') ? ['-i', '10ms', '--rotate', '60s', '-o', folder] : ['-o', recordingIn(folder)];
  return whileRecording([pinspect, 'record', '-e', events, ...options, '-p', `${pid}`], body);
}

/**
 * @param {number} pid
 * @param {{ events: string, isLoaded: boolean }} subject
 * @param {string} folder
 */
function measure(pid, { events, isLoaded }, folder) {
  const seconds = Math.ceil(10 * scale);
  return whileProfiled(pid, events, folder, async (/** @type {number | undefined} */ own) => {
    // Probes have some methods compiled again.
    if (isLoaded) succeed(['wrk', ...load(seconds)]);
    const client = isLoaded ? promisify(execFile)('wrk', load(seconds)) : undefined;
    const [recorder, threads, jvm] = await growthIn(seconds, () =>
      [own ? cpuUs(own) : 0, cpuUs(pid, /^(pinspect|JFR)/), cpuUs(pid)].map((us) => us / seconds / 1e4));
    const rate = Number(/Requests\/sec: +([\d.]+)/.exec((await client)?.stdout ?? '')?.[1]);
    return { recorder, threads, jvm, us: 1e4 * (recorder + jvm) / rate };
  });
}

export const alwaysOn = () => inFolder(async (cwd) => {
  for (const [name, text] of Object.entries(FILES)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  }
  const server = spawn(jdk.java, ['-cp', TOMCAT, `-Dcatalina.home=${cwd}`, 'org.apache.catalina.startup.Tomcat', '--await'],
    { cwd, stdio: 'ignore' });
  try {
    await until(() => run(['wrk', ...load(Math.ceil(10 * scale))]).status === 0);
    const results = await interleave([
      { name: 'loaded', events: 'cpu,wall,alloc,lock', isLoaded: true },
      { name: 'auto', events: 'auto', isLoaded: true },
      { name: 'requests', events: 'requests', isLoaded: true },
      { name: 'JFR, profile', events: 'jfr', isLoaded: true },
      { name: 'alone', events: '', isLoaded: true },
      { name: 'idle', events: 'cpu,wall,alloc,lock', isLoaded: false },
      { name: 'idle, cpu and alloc only', events: 'cpu,alloc', isLoaded: false },
    ], (...args) => measure(server.pid, ...args));
    printTable('% of one CPU', results, { 'recorder': (r) => r.recorder, 'its threads': (r) => r.threads, 'Tomcat': (r) => r.jvm, 'µs a request': (r) => r.us });
    printTarget('% of one CPU when loaded', results.loaded.recorder + results.loaded.threads, 0.5);
    printTarget('% of Tomcat\'s CPU time, with -e auto', 100 * (results.auto.recorder + results.auto.threads) / results.auto.jvm, 2);
    printTarget('CPU time of a request with -e auto, over that with JFR', results.auto.us / results['JFR, profile'].us, 1);
    printTarget('% more CPU time for a request, with -e requests', 100 * (results.requests.us / results.alone.us - 1), 2);
    printTarget('% of one CPU when idle', results.idle.recorder + results.idle.threads, 0.05);
  } finally {
    server.kill();
    await once(server, 'close');
  }
});
