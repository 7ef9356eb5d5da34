// What an always-on recording takes of one CPU, on a Tomcat that serves a file and on an idle one.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pinspect, run } from '../tests/e2e/support/harness.js';
import { until } from '../tests/e2e/support/running.js';
import { inFolder, interleave, jdk, scale } from './measure.js';
import { printTable, printTarget } from './print.js';
import { recordingIn } from './profilers.js';
import { cpuUs, growthIn, whileRecording } from './warm_jvm.js';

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

/**
 * @param {number} pid
 * @param {{ events: string, isLoaded: boolean }} subject
 * @param {string} folder
 */
async function measure(pid, { events, isLoaded }, folder) {
  const client = isLoaded ? spawn('wrk', load(3600), { stdio: 'ignore' }) : undefined;
  const seconds = 10 * scale;
  const command = [pinspect, 'record', '-o', recordingIn(folder), '-e', events, ...(events === 'auto' ? [] : ['-i', '10ms']), '-p', `${pid}`];
  const [recorder, threads, jvm] = await whileRecording(command, (own) =>
    growthIn(seconds, () => [cpuUs(own), cpuUs(pid, /^pinspect/), cpuUs(pid)].map((us) => us / seconds / 1e4)));
  client?.kill();
  return { recorder, threads, jvm };
}

export const alwaysOn = () => inFolder(async (cwd) => {
  if (!process.env.TOMCAT) return console.log('Left out, because TOMCAT is not the class path of an embedded Tomcat');
  for (const [name, text] of Object.entries(FILES)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  }
  const server = spawn(jdk.java, ['-cp', process.env.TOMCAT, `-Dcatalina.home=${cwd}`, 'org.apache.catalina.startup.Tomcat', '--await'],
    { cwd, stdio: 'ignore' });
  try {
    await until(() => run(['wrk', ...load(Math.ceil(10 * scale))]).status === 0);
    const results = await interleave([
      { name: 'loaded', events: 'cpu,wall,alloc,lock', isLoaded: true },
      { name: 'auto', events: 'auto', isLoaded: true },
      { name: 'idle', events: 'cpu,wall,alloc,lock', isLoaded: false },
      { name: 'idle, cpu and alloc only', events: 'cpu,alloc', isLoaded: false },
    ], (...args) => measure(server.pid, ...args));
    printTable('% of one CPU', results, { 'recorder': (r) => r.recorder, 'our threads': (r) => r.threads, 'Tomcat': (r) => r.jvm });
    printTarget('% of one CPU when loaded', results.loaded.recorder + results.loaded.threads, 0.5);
    printTarget('% of Tomcat\'s CPU time, with -e auto', 100 * (results.auto.recorder + results.auto.threads) / results.auto.jvm, 2);
    printTarget('% of one CPU when idle', results.idle.recorder + results.idle.threads, 0.05);
  } finally {
    server.kill();
    await once(server, 'close');
  }
});
