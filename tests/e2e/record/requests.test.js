// `record -e requests` and `--trace`, on real servers and on a program that knows its calls.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { allJdks, fileWith, java, jdks, messages, needs, needsPerf, pinspect, run } from '../support/harness.js';
import { assertNear, record, sum } from '../support/profile.js';
import { recordRunning, whileRunning } from '../support/running.js';
import { needsServers, recordStore, withStore } from '../support/store.js';

const SECRET = 'hunter2xyzzy';
const TRACE = '4bf92f3577b34da6a3ce929d0e0e4736';
const SEARCH = 'select count(*) from orders where lower(mail) like ? and id > -?';
const latest = jdks.at(-1);
const needsAll = { ...needsPerf, ...needsServers };

const tableOf = (profile, event) => profile.read('report', '-e', event, '-n', '0');

/** Overlapped tasks have rows of their own, which count with the others here. */
function countsOf(profile, event = 'requests') {
  const counts = {};
  for (const [, count, name] of tableOf(profile, event).matchAll(/^ +([\d,]+) (?: +[\d.]+ \S+){6} {2}(.*? \[\w+\])/gm))
    counts[name] = (counts[name] ?? 0) + Number(count.replaceAll(',', ''));
  return counts;
}

/** The parts of a task's account, as { name: [share, code] }. */
const accountOf = (profile, ...task) => Object.fromEntries(
  [...profile.read('report', '-e', 'wall', '--task', ...task).split('\nThe time of ')[1].replace(/.*in all[^]*/, '')
    .matchAll(/^ +[\d.]+ \S+ +([\d.]+)%(?: +[\d.]+ \S+ +[\d.]+%)? {2}(.{1,18}) ?(.*)/gm)]
    .map(([, share, part, code]) => [part.trim(), [Number(share), code]]));

const assertAddsUp = (account) =>
  assertNear(sum(Object.values(account).map(([each]) => each)), 100, 1, 'the sum of the parts');

/** The truth leaves out the waits for a CPU, which depend on the machine's other work. */
function assertPart(account, part, least, most, code) {
  const [shown, where] = account[part] ?? [];
  const share = Math.min(100 * shown / (100 - (account['waiting for a CPU']?.[0] ?? 0)), 100);
  assert.ok(share >= least && share <= most && code.test(where), `${part} in ${JSON.stringify(account)}`);
  assertAddsUp(account);
}

const servers = [['tomcat', latest], ['jetty', jdks[0]], ['netty', latest], ['jdk', jdks[0]],
  ...allJdks.filter(({ version }) => version >= 21).map((jdk) => ['virtual', jdk])];

for (const [server, jdk] of servers) {
  test(`requests are counted, named and explained [${server}] [${jdk.name}]`, needsAll, () =>
    withStore(jdk, server, async (client, pid) => {
      const paths = ['/checkout', `/search?${SECRET}`, `/orders/9917/items;key=${SECRET}?mail=${SECRET}`, `/reset/${SECRET}`];
      const responses = async () => {
        const all = [];
        for (const path of paths) all.push(await client.get(path, { cookie: SECRET }));
        return all;
      };
      const before = await responses();
      const profile = await recordStore(client, pid, ['-e', 'auto,requests'], async () => {
        assert.deepEqual(await responses(), before);
        await client.repeat('/checkout', 80, 2);
        await client.repeat(`/search?${SECRET}`, 30);
        await client.get('/stocktake', { traceparent: `00-${TRACE}-00f067aa0ba902b7-01` });
      });
      assert.deepEqual(await responses(), before);

      const counts = countsOf(profile);
      assert.deepEqual([
        counts['GET /checkout [http]'], counts['GET /search [http]'], counts[`${SEARCH} [sql]`],
        counts['select id from orders where id = ? and mail <> ? [sql]'], counts['GET /orders/{id}/items [http]'],
      ], [161, 31, 31, 31, 1], tableOf(profile, 'requests'));
      assert.ok(!profile.read('dump').includes(SECRET));

      assertPart(accountOf(profile, 'GET /checkout', '--slower-than', '100ms'), 'sleep', 90, 100, /^Store\.screen/);
      assertPart(accountOf(profile, TRACE), 'sleep', 80, 100, /^Store\.stocktake/);
      const slow = JSON.parse(profile.read('explain', '--json')).findings.filter(({ kind }) => kind === 'slow_task');
      assert.equal(slow.find(({ title }) => title.includes('GET /checkout'))?.functions[0], 'Store.screen', profile.read('explain'));
      assert.ok(slow.find(({ title }) => title.includes('GET /search'))?.evidence.includes(SEARCH), profile.read('explain'));
    }));
}

for (const [server, options] of [['tomcat'], ['virtual', needs(latest.version >= 21, 'there is no JDK of version 21 or later')]]) {
  test(`a task's time divides into queue, lock and socket [${server}]`, { ...needsAll, ...options }, () =>
    withStore(latest, server, async (client, pid) => {
      await client.repeat('/relay', 3);
      const profile = await recordStore(client, pid, ['-e', 'cpu,wall,lock,requests'], async () => {
        await client.repeat('/ship', 15, 4);
        await client.repeat('/post', 30, 4);
        await client.repeat('/relay', 20);
      });
      const shipping = accountOf(profile, 'GET /ship');
      assertPart(shipping, 'in a queue', 62, 82, /^Store\.answer/);
      assertPart(shipping, 'sleep', 18, 35, /^Store\.pack/);
      assertPart(accountOf(profile, 'GET /post'), 'lock', 55, 82, /^Store\.post.*held by Store\.post/);
      // Its other request is asynchronous and may take any time, so the truth is no share.
      const relaying = profile.read('report', '-e', 'wall', '--task', 'GET /relay');
      assert.ok(Number(/^ +([\d.]+) ms +[\d.]+% {2}socket +Store\.relay/m.exec(relaying)?.[1]) >= 17, `a reply takes 20 ms: ${relaying}`);
      assertAddsUp(accountOf(profile, 'GET /relay'));
      assert.equal(countsOf(profile)['GET /pack [client]'], 40);
    }));
}

for (const server of ['tomcat', 'jetty']) {
  test(`an asynchronous request counts once, and has its whole length [${server}]`, needsAll, () =>
    withStore(latest, server, async (client, pid) => {
      const events = latest.version >= 23 ? 'auto' : 'auto,requests';
      const profile = await recordStore(client, pid, ['-e', events], () => client.repeat('/later', 30));
      const counts = countsOf(profile);
      assert.deepEqual([counts['GET /later [http]'], counts['async GET /later [async]'], counts['GET /later (ASYNC) [http]']], [30, 30, 30]);
      assertPart(accountOf(profile, 'async GET /later'), 'sleep', 70, 100, /^Store\.pack/);
    }));
}

test('a recursion counts once in the total, and short threads have their stacks', needsPerf, () => {
  const profile = record({ interval: 10, options: ['-e', 'auto', '--trace', 'TracedCalls.descend'] }, java(latest, 'TracedCalls', 'threads'));
  assert.match(tableOf(profile, 'tasks'), /^ +600 +[23]\.\d+ s .*TracedCalls\.descend/m);
  assertPart(accountOf(profile, 'TracedCalls.descend'), 'sleep', 70, 100, /^TracedCalls\.load/);
});

for (const jdk of allJdks) {
  test(`every call of a traced method is a task, and failures are marked [${jdk.name}]`, () => {
    const profile = record({ interval: 10, options: ['--trace', 'TracedCalls.order+TracedCalls.price'] }, java(jdk, 'TracedCalls', '30000'));
    const counts = countsOf(profile, 'tasks');
    assert.deepEqual([counts['TracedCalls.order [trace]'], counts['TracedCalls.price [trace]']], [30000, 60000]);
    assert.match(tableOf(profile, 'tasks'), /TracedCalls\.order .*3,000 of them failed/);
    assert.equal(profile.info().lost, 0);
  });
}

test('the probes come out of a running JVM again', () => {
  const flags = latest.version >= 21 ? ['-XX:+EnableDynamicAgentLoading'] : [];
  return whileRunning(java(latest, ...flags, 'TracedCalls'), ({ programPid: pid }) => {
    for (const name of ['order', 'price']) {
      const profile = recordRunning(pid, { seconds: 1, options: ['--trace', `TracedCalls.${name}`] });
      assert.deepEqual(Object.keys(countsOf(profile, 'tasks')), [`TracedCalls.${name} [trace]`]);
    }
    const after = recordRunning(pid);
    assert.ok(after.total('TracedCalls.order') > 0);
    assert.deepEqual(after.stacks(/Pinspect/), []);
  });
});

test('a table of points names tasks by their arguments, and the names are bounded', () => {
  const points = fileWith('\ufeff# Ours\r\ntask shop TracedCalls.price price of {1}\r\n');
  const counts = countsOf(record({ interval: 10, options: ['--points', points] }, java(latest, 'TracedCalls', '3000')), 'tasks');
  assert.deepEqual([counts['price of basket [shop]'], counts['price of item 7 [shop]']], [3000, 1]);
  assert.deepEqual([Object.keys(counts).length, counts['[other] [shop]']], [2001, 1001]);
});

test('a wrong point is refused by its line, and a list that matches nothing is told', () => {
  const refused = run([pinspect, 'record', '-o', fileWith(''), '--points', fileWith('\ntask shop A.b {1:json}\n'), '--', 'true']);
  assert.equal(refused.status, 2);
  assert.match(messages(refused.stderr)[0], /line 2/);
  assert.match(record({ options: ['--trace', 'No.such'] }, java(latest, 'TracedCalls', '1')).read('info'), /'No\.such' matched no loaded method/);
});
