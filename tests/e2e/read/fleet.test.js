// push, and --from URL, against real ClickHouse servers: one alone, and a cluster.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt, complete, isReplicated, simulate, sql, start, startClickHouse, withFront } from '../support/clickhouse.js';
import { fileWith, inProject, java, jdks, needs, newFolder, pinspect, program, run, startUntilReady, succeed } from '../support/harness.js';
import { makeRecording } from '../support/made_recording.js';
import { launchBrowser, withReport } from '../support/page.js';
import { assertNear, sum } from '../support/profile.js';
import { assertSameFigures } from '../support/same_figures.js';

/** Two minutes before a midnight in UTC, so that files straddle minutes and days. */
const EVENING = Date.UTC(2025, 2, 14, 23, 58, 20) / 1000;
const DAY = 86400;

/** More stacks than one row holds. */
const stacks = fileWith(['main;parse;scan 400', 'main;render 200', '[broken];stub 20', '[truncated];deep;er 30',
  ...Array.from({ length: 700 }, (_, i) => `main;rule${i % 7};leaf${i} 1`)].join('\n'));
const hostsOf = (name, settings) => simulate(stacks, { name, from: EVENING, ...settings });
const filesOf = (folder) => fs.readdirSync(folder).filter((name) => name[0] !== '.').map((name) => join(folder, name));
const statesOf = (folder) => fs.readdirSync(folder).filter((name) => name[0] === '.').map((name) => join(folder, name));
const forget = (folders) => folders.flatMap(statesOf).forEach((path) => fs.rmSync(path));

const output = async (...args) => (await complete([pinspect, ...args])).stdout;
const collapsed = async (...args) => (await output('export', '-f', 'collapsed', ...args)).trim().split('\n').sort();
const weightIn = (lines, part = '') =>
  sum(lines.filter((line) => line.includes(part)).map((line) => Number(line.split(' ').at(-1))));
const pushing = (url, ...args) => [pinspect, 'push', '--once', '--retry-for', '5m', '--to', url, ...args];
const push = async (...args) => (await complete(pushing(...args))).stderr;
const facts = (report) => report.split('\n').filter((line) => !/^(Command|Fleet|Recorded|Files) /.test(line));

async function eventually(condition, what) {
  for (const deadline = Date.now() + 300_000; !await condition(); await sleep(50))
    assert.ok(Date.now() < deadline, `never: ${what}`);
}

async function assertRefused(args, status, message, env) {
  const result = await attempt(args, env);
  assert.match(result.stderr, message);
  assert.deepEqual([result.status, result.stdout], [status, ''], result.stderr);
  return result.stderr;
}

/** Kills a push at each of its inserts in turn: before, within and after the server's work. */
async function killAtEachInsert(server, database, folders, ...args) {
  let victim, moment, kills = 0;
  const interfere = async (request, passOn) => {
    if (request.inserts !== moment?.table) return passOn(server);
    if (moment.part > 0)
      await passOn(server, moment.part < 1 ? request.body.subarray(0, request.body.length * moment.part) : undefined);
    victim.child.kill('SIGKILL');
    kills++;
  };
  await withFront((request, passOn) => (request.inserts ? interfere(request, passOn) : passOn(server)), async (front) => {
    const url = `${front}/?database=${database}`;
    for (const table of ['functions', 'stacks', 'profiles']) {
      for (const part of [0, 0.6, 1]) {
        moment = { table, part };
        victim = start(pushing(url, ...args, ...folders));
        await victim.ended;
      }
    }
    moment = undefined;
    await push(url, ...args, ...folders);
  });
  assert.equal(kills, 9);
}

test('what cannot work is refused before any request', async () => {
  let requests = 0;
  await withFront(() => void requests++, async (url) => {
    const folder = newFolder();
    for (const [args, message] of [
      ...[['--thread', 'main'], ['--threads'], ['--pid', '1'], ['--process', '1'], ['--lines'], ['--tiers'],
        ['--from', '0'], ['--to', '1s'], ['--task', 'a'], ['--slower-than', 'p99'], ['--view', 'tprof'],
        ['--view', 'annotate', 'main'], ['--view', 'arc']]
        .map((option) => [['report', '--from', url, ...option], /is not for --from URL: the database keeps no/]),
      ...['jfr', 'perfetto', 'chrome', 'callgrind']
        .map((format) => [['export', '--from', url, '-f', format], /keeps no single samples/]),
      [['view', '--from', url, 'pinspect.data'], /either files or --from URL/],
      [['report', '--label', 'a=b'], /--label needs --from URL/],
      [['report', '--max-stacks', '0'], /--max-stacks needs --from URL/],
      [['report', '--from', url, '--label', 'a'], /'a' is not KEY=VALUE/],
      [['report', '--from', url, '--since', `${EVENING}`, '--until', `${EVENING + 9}`], /whole minutes/],
      [['report', '--from', 'ftp://127.0.0.1'], /a URL looks like/],
      [['diff', 'a', '--vs', 'b', '--label', 'a=b'], /--label needs --from URL/],
      [['diff', '--from', url, '--label', 'a=b'], /say what is different after/],
      [['diff', '--from', url, '--threads', '--vs', '--label', 'a=b'], /--threads is not for/],
      [['push', folder], /name the database with --to/],
      [['push', '--to', url], /name a folder or a recording/],
      [['push', '--to', `${url}/?database=a%60b`, folder], /can only end in \?database=NAME/],
      [['push', '--to', `${url},${url}/?database=b`, folder], /the same database/],
      [['push', '--to', url, '--cluster', 'a`b', folder], /--cluster: a name has/],
      [['push', '--to', url, '--label', 'a=1', '--label', 'A=2', folder], /a=2 contradicts a=1/],
      [['push', '--to', url, '--label', `a=${'b'.repeat(600)}`, folder], /up to 512 bytes/],
      [['push', '--to', url, '--retry-for', '1s', folder], /--retry-for needs --once/],
      ...['6M', '2205-01-01'].map((when) => [['push', '--to', url, '--drop-before', when], /a day ago or more/]),
      [['push', '--to', url, '--drop-before', '30d', '--label', 'a=b'], /takes only --to/],
    ]) await assertRefused(args, 2, message);
    await assertRefused(['push', '--to', url, join(folder, 'absent')], 1, /absent: No such file/);
    for (const leaky of [url.replace('//', '//me:hunter,2@'), `${url}/?password=hunter2`])
      assert.doesNotMatch(await assertRefused(['push', '--to', leaky, folder], 2, /--to: /), /hunter/);
  });
  assert.equal(requests, 0);
});

/** Gives its path, and what a server needs. */
function newCertificate(address) {
  const [keyFile, file] = ['key', 'cert'].map((name) => join(newFolder(), name));
  succeed(['openssl', 'req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-subj',
    `/CN=test ${address}`, '-addext', `subjectAltName=IP:${address}`, '-keyout', keyFile, '-out', file]);
  return [file, { key: fs.readFileSync(keyFile), cert: fs.readFileSync(file) }];
}

const unshare = ['unshare', '--user', '--map-root-user', '--mount'];
test("with PINSPECT_CA_FILE, the system's authorities are not trusted",
  needs(run([...unshare, 'true']).status === 0, 'namespaces are refused'), async () => {
    const [[cert, tls], [other]] = ['127.0.0.1', '127.0.0.2'].map(newCertificate);
    const system = newFolder();
    const hash = succeed(['openssl', 'x509', '-hash', '-noout', '-in', cert]).stdout.trim();
    for (const name of ['ca-certificates.crt', `${hash}.0`]) fs.copyFileSync(cert, join(system, name));
    await withFront(() => ({ status: 403, body: 'reached' }), async (url) => {
      const query = [...unshare, 'sh', '-ec', 'mount --bind "$0" /etc/ssl/certs; exec "$@"', system,
        pinspect, 'report', '--from', url];
      assert.match((await start(query).ended).stderr, /reached/);
      assert.match((await start(query, { PINSPECT_CA_FILE: other }).ended).stderr, /certificate/);
    }, tls);
  });

test('libcurl is loaded only for a database, and its absence is explained', async () => {
  assert.doesNotMatch(succeed(['readelf', '-d', pinspect]).stdout, /curl|ssl/);
  const folder = newFolder();
  for (const name of ['libcurl.so.4', 'libcurl-gnutls.so.4']) fs.writeFileSync(join(folder, name), 'no library');
  await withFront(() => undefined, (url) =>
    assertRefused(['report', '--from', url], 1, /libcurl.so.4, which cannot be loaded/, { LD_LIBRARY_PATH: folder }));
});

describe('one server', () => {
  let server, base, databases = 0;
  const newDatabase = () => `test_${++databases}`;
  const newUrl = () => `${base}/?database=${newDatabase()}`;
  const rowsIn = async (url, final = '') =>
    Number(await sql(base, `SELECT count() FROM ${url.split('=')[1]}.profiles ${final}`));

  before(async () => {
    server = await startClickHouse('single');
    [base] = server.urls;
  });
  after(() => server?.stop());

  test('a JVM\'s events read as from its file', async () => {
    const url = newUrl();
    const file = join(newFolder(), 'jvm.data');
    await output('record', '-e', 'cpu,wall,alloc,sched', '-o', file, '--', ...java(jdks.at(-1), '-Xmn32m', 'AllocSites', '0.5'));
    assert.match(await push(url, file), /only sampled stacks are sent, and not sched\n.*sent 1 file/);
    const stable = (lines) => Object.entries(lines.reduce((sums, line) => {
      const [, stack, weight] = /^(.*) (\d+)$/.exec(line);
      const name = stack.replace(/[/+.]0x[0-9a-f]{6,}(?=\.)/g, '').replace(/(\$\$Lambda)[$\d]*/g, '$1')
        .replace(/(\$Proxy|jdk.proxy|MethodAccessor|ConstructorAccessor)\d*/g, '$1');
      return { ...sums, [name]: (sums[name] ?? 0) + Number(weight) };
    }, {})).sort();
    for (const query of [[], ['--metric', 'ns'], ['-e', 'wall'], ['--state', 'sleeping'], ['--metric', 'bytes']])
      assert.deepEqual(stable(await collapsed('--from', url, ...query)), stable(await collapsed(file, ...query)));

    const trust = (report) => report.match(/^(Event|Samples|CPU time|States) .*|^(GC|Our cost) [^;\n]*/gm);
    for (const event of ['cpu', 'wall', 'alloc'])
      assert.deepEqual(trust(await output('report', '-e', event, '--from', url)),
        trust(await output('report', '-e', event, file)));
    assert.equal(await sql(base, `SELECT DISTINCT kind FROM ${url.split('=')[1]}.functions WHERE owner = 'AllocSites'`), '2');
    await assertRefused(['report', '--from', url, '-e', 'lock'], 1, /has no event 'lock'; it has cpu, wall, alloc/);
  });

  test('an event without samples is there all the same', async () => {
    const url = newUrl(), file = join(newFolder(), 'idle.data');
    await output('record', '-i', '10s', '-o', file, '--', 'true');
    await push(url, file);
    const lines = async (...input) => (await output('report', '-e', 'cpu', ...input)).match(/^(Event|Samples) .*/gm);
    assert.deepEqual(await lines('--from', url), await lines(file));
  });

  test('labels, periods and processes choose what they do among files', async () => {
    const url = newUrl();
    const [web, api] = await Promise.all(['web', 'api'].map((name) => hostsOf(name, { hosts: 2, minutes: 3, extras: true })));
    await push(url, '--label', ' Service = web ', '--label', 'zone=a', ...web);
    await push(url, '--label', 'service=api', '--label', 'zone=a', ...api);
    const same = async (labels, folders, ...query) => assert.deepEqual(
      await collapsed('--from', url, ...labels.flatMap((label) => ['--label', label]), ...query),
      await collapsed(...folders, ...query));
    await same([], [...web, ...api]);
    await same(['service=web'], web);
    await same(['zone=a', 'host=api1', 'SERVICE=api', 'host=web1'], [api[0]]);
    await same(['service=web'], web, '--process', 'HELP*');
    for (const event of ['cpu', 'wall']) {
      await same(['service=web'], web, '-e', event, '--until', '2025-03-15T00:00Z');
      await same(['service=web'], web, '-e', event, '--since', '2025-03-14T23:59Z', '--until', '2025-03-15T00:01Z');
    }
    assert.equal(weightIn(await collapsed('--from', url, '--processes'), '[helper];'), 4 * 3 * 5);

    const report = await output('report', '--from', url, '--label', 'service=web');
    assert.match(report, /^Fleet +service=web\nRecorded +360 s on 2 hosts, .*23:58:00 UTC to .*00:02:00 UTC; 6 files\n/);
    assert.match(report, /^Samples +3,630; 18 lost/m);
    assert.deepEqual(facts(report), facts(await output('report', ...web)));
    await assertRefused(['report', '--from', url, '--label', 'service=wbe'], 1, /no profile has those.*zone=a, service=api/);

    const folder = newFolder();
    await output('export', '--from', url, '-o', join(folder, 'fleet.pb.gz'));
    assert.deepEqual(await collapsed(join(folder, 'fleet.pb.gz')), await collapsed('--from', url));
    const { stdout: page } = await complete([pinspect, 'view', '--from', url, '-o', join(folder, 'fleet.html')],
      { BROWSER: 'true' });
    const browser = await launchBrowser();
    try {
      await withReport(await browser.newPage(), page.trim(), '', async (tab) => {
        assert.deepEqual(await tab.locator('#tabs button').allTextContents(), ['Summary', 'Flame graph', 'Functions']);
        assert.match(await tab.locator('#summary').textContent(), /The fleet used .* of CPU time on 4 hosts/);
        await assertSameFigures(tab, ['--from', url], 8, () => ({ event: 'cpu' }));
      });
    } finally {
      await browser.close();
    }
  });

  test('hosts that sample at different rates count by their time', async () => {
    const url = newUrl();
    await push(url, ...await simulate(fileWith('slow 1'), { name: 'a', from: EVENING, hertz: 4 }),
      ...await simulate(fileWith('fast 1'), { name: 'b', from: EVENING, hertz: 10 }));
    assert.deepEqual(await collapsed('--from', url, '--metric', 'ns'), ['fast 60000000000', 'slow 60000000000']);
    assert.match(await output('report', '--from', url), /every 50 ms[^]*at different intervals/);
  });

  test('rates with no useful divisor count in the shortest interval', async () => {
    const url = newUrl();
    await push(url, makeRecording('a', 1_003_009, 1000), makeRecording('b', 2_500_000, 1000));
    assert.match((await collapsed('--from', url)).join(), /^a 1000,b 249[23]$/);
  });

  test('machines of one name count apart, and one machine counts once across boots', async () => {
    const url = newUrl();
    const hosts = async (...args) => /(\d+) hosts?/.exec(await output('report', '--from', url, ...args))[1];
    const made = (...args) => makeRecording(...args, 'f', 1_000_000, 100);
    const boot = (digit, namespace = 1) => ['-b', `${`${digit}`.repeat(32)}/${namespace}`];
    await push(url, made(), made('-m', 1, ...boot(1)), made('-m', 1, ...boot(2)));
    assert.equal(await hosts(), '1');
    await push(url, made('-m', 2), made(...boot(3)), made(...boot(3, 2)));
    assert.equal(await hosts(), '3');
    await push(url, '--label', 'machine-id=clone', made('-m', 2));
    assert.deepEqual([await hosts(), await hosts('--label', 'machine-id=2')], ['4', '1']);
    const { before: groups } = JSON.parse(await output('diff', '--json', '--from', url, '--vs', '--label', 'machine-id=2'));
    assert.ok(groups.length >= 4);
    assert.equal(sum(groups.map(({ samples }) => samples)), 700);
  });

  test('the settings of newer servers are pinned where a server has them', async () => {
    const pins = { deduplicate_insert: 'disable', async_insert_deduplicate: '0', wait_for_async_insert: '1',
      max_partition_size_to_drop: '0' };
    const writes = [];
    await withFront((request, passOn) => {
      if (request.body.includes('system.settings'))
        return { status: 200, body: Object.keys(pins).map((name) => String.fromCharCode(name.length) + name).join('') };
      if (!request.inserts && !/^(ALTER|CREATE)/.test(request.body)) return passOn(base);
      const settings = new URL(request.url, base).searchParams;
      writes.push([request.inserts ?? `${request.body}`.split(' ')[0], Object.keys(pins).map((name) => settings.get(name))]);
      return { status: 200, body: '' };
    }, async (front) => {
      const database = newDatabase(), url = `${front}/?database=${database}`;
      await push(`${base}/?database=${database}`, ...await hostsOf('stored'));
      await push(url, ...await hostsOf('new'));
      await complete([pinspect, 'push', '--to', url, '--drop-before', '2025-04-01']);
    });
    for (const kind of ['profiles', 'ALTER']) assert.ok(writes.some(([what]) => what === kind), kind);
    for (const [, values] of writes) assert.deepEqual(values, Object.values(pins));
  });

  test('a refusal to drop a large day is told with its reason, and not tried again', async () => {
    const database = newDatabase();
    await push(`${base}/?database=${database}`, ...await hostsOf('web'));
    const body = 'Code: 359. DB::Exception: Partition was not dropped.\nReason:\n1. Size (61 GB) is too great\nStack trace:\n0. x';
    let drops = 0;
    await withFront((request, passOn) => (request.body.includes('DROP') && ++drops ? { status: 500, body } : passOn(base)),
      (front) => assertRefused(['push', '--to', `${front}/?database=${database}`, '--drop-before', '2025-04-01'], 1,
        /not dropped\. Reason: 1\. Size \(61 GB\) is too great\n$/));
    assert.equal(drops, 1);
  });

  test('beyond --max-stacks a draw keeps the totals and the large stacks exact', async () => {
    const url = newUrl();
    const folders = await hostsOf('web', { hertz: 100 });
    await push(url, ...folders);
    const [all, drawn] = [await collapsed(...folders), await collapsed('--from', url, '--max-stacks', '300')];
    assert.ok(drawn.length <= 303 && all.length > 600);
    for (const part of ['', '[broken]', 'main;render']) assert.equal(weightIn(drawn, part), weightIn(all, part));
    assertNear(weightIn(drawn, 'rule3') / 6000, weightIn(all, 'rule3') / 6000, 0.04, 'rule3');
    assert.match(await output('report', '--from', url, '--max-stacks', '300'), /represented by a fair draw/);
  });

  test('a sample counts once after kills, lost state, copies and other labels', async () => {
    const database = newDatabase(), url = `${base}/?database=${database}`;
    const folders = await hostsOf('web', { hosts: 2, minutes: 3, hertz: 50, extras: true });
    await push(url, newFolder());
    await sql(base, `SYSTEM STOP MERGES ${database}.profiles`); // so that no merge removes the copies
    await killAtEachInsert(base, database, folders);
    assert.match(await push(url, ...folders), /sent 6 files/);
    assert.match(await push(url, ...folders), /sent 0 files/);
    for (const state of folders.flatMap(statesOf)) fs.writeFileSync(state, 'pinspect push 1 \0nonsense');
    assert.match(await push(url, '--label', 'other=label', ...folders), /sent 6 files/);
    const joined = fileWith(Buffer.concat([...filesOf(folders[0]), ...filesOf(folders[0])].map((file) => fs.readFileSync(file))));
    await push(url, joined);

    assert.ok(await rowsIn(url) >= 4 * await rowsIn(url, 'FINAL'));
    const truth = facts(await output('report', '-n', '0', ...folders));
    assert.deepEqual(facts(await output('report', '-n', '0', '--from', url)), truth);
    await sql(base, `SYSTEM START MERGES ${database}.profiles`);
    await sql(base, `OPTIMIZE TABLE ${database}.profiles FINAL`);
    assert.deepEqual(facts(await output('report', '-n', '0', '--from', url)), truth);
  });

  test('a file that was sent unfinished is replaced by the whole, and never the reverse', async () => {
    const url = newUrl();
    const [whole] = filesOf((await hostsOf('web', { hertz: 50 }))[0]);
    const half = fileWith(fs.readFileSync(whole).subarray(0, fs.statSync(whole).size / 2));
    assert.match(await push(url, half), /what is intact is sent/);
    assert.deepEqual(await collapsed('--from', url), await collapsed(half));
    assert.match(await output('report', '--from', url), /1 file, 1 of them cut short/);
    for (const file of [whole, half]) {
      await push(url, file);
      assert.deepEqual(await collapsed('--from', url), await collapsed(whole));
    }
  });

  test('a bad file is named, and the others are sent', async () => {
    const url = newUrl();
    const [folder] = await hostsOf('web');
    const truth = await collapsed(folder);
    fs.writeFileSync(join(folder, '0.data'), 'main;work 1\n');
    await assertRefused(['push', '--once', '--to', url, folder], 1, /0.data is not sent: .*\n.*sent 1 file.*\n.*1 file not sent/);
    assert.deepEqual(await collapsed('--from', url), truth);
  });

  test('following sends what is finished or abandoned, and its state stays small', async () => {
    const url = newUrl(), folder = newFolder();
    const files = filesOf((await hostsOf('web', { minutes: 3 }))[0]);
    const [first, second, third] = files.map((file) => join(folder, basename(file)));
    const arrive = (index, path) => {
      fs.copyFileSync(files[index], join(folder, '.draft'));
      fs.renameSync(join(folder, '.draft'), path);
    };
    const hasSent = (count) => eventually(() => statesOf(folder).some((state) => !state.endsWith('.new') &&
      fs.readFileSync(state, 'utf8').split('\n').slice(1).join().replace(/\w+ \w+ /g, '') === 'sent,'.repeat(count)), `${count} sent`);

    arrive(0, first);
    arrive(1, `${second}.part`);
    const recorder = await startUntilReady(['flock', '-F', `${second}.part`, 'sh', '-c', 'echo ready $$; read line']);
    const follower = start([pinspect, 'push', '--to', url, folder]);
    try {
      await hasSent(1);
      assert.deepEqual(await collapsed('--from', url), await collapsed(files[0]));
      await recorder.finish();
      await hasSent(2);
      fs.renameSync(`${second}.part`, second);
      arrive(2, third);
      await hasSent(3);
      assert.deepEqual(await collapsed('--from', url), await collapsed(...files));
      fs.rmSync(first);
      fs.rmSync(second);
      await hasSent(1);

      fs.renameSync(folder, `${folder}.moved`);
      await sleep(1500); // it looks every second
      fs.mkdirSync(folder);
      arrive(0, first);
      await eventually(() => follower.child.exitCode !== null || statesOf(folder).length > 0, 'it has seen the new folder');
    } finally {
      await recorder.finish();
      follower.child.kill();
    }
    assert.equal((await follower.ended).stderr, '');
  });

  test('with the database down, files wait within --keep and the program notices nothing', async () => {
    const database = newDatabase(), folder = newFolder();
    let isUp = false;
    await withFront((request, passOn) => isUp && passOn(base), async (front) => {
      const url = `${front}/?database=${database}`;
      await assertRefused(['push', '--once', '--retry-for', '0', '--to', url, folder], 1, /^pinspect: http:.*\n$/);
      const follower = start([pinspect, 'push', '--to', url, folder]);
      try {
        const recorder = await startUntilReady([pinspect, 'record', '--rotate', '1s', '--keep', '2s', '-o', folder,
          '--', program('server'), 'steady']);
        await eventually(() => /expired unsent/.test(follower.stderr), 'a file expires').finally(async () => {
          const { status, stdout } = await recorder.finish();
          assert.deepEqual([status, stdout], [0, `ready ${recorder.programPid}\n`]);
        });
        assert.match(follower.stderr, /trying again, with \d+ files? waiting/);
        isUp = true;
        await eventually(() => /answers again/.test(follower.stderr), 'the database is back');
        const kept = `${await collapsed(folder)}`;
        await eventually(async () => `${await collapsed('--from', url)}` === kept, 'the files that were kept are sent');
      } finally {
        follower.child.kill();
      }
    });
  });

  test('labels and names stay text', async () => {
    const url = newUrl();
    const names = ['x\') OR 1=1 --', 'a\\', '`"\t%s\u001b[31m', 'é😀,{}'];
    const folders = await simulate(fileWith(names.map((name) => `main;${name} 1`).join('\n')),
      { name: 'h\'--', hosts: names.length, from: EVENING });
    for (const [i, name] of names.entries()) await push(url, '--label', `${name.replace(/=.*/, '')}=${name}`, folders[i]);
    for (const [i, name] of names.entries()) {
      const label = ['--label', `${name.replace(/=.*/, '')}=${name}`];
      assert.deepEqual(await collapsed('--from', url, ...label), await collapsed(folders[i]));
      assert.ok(!(await output('report', '--from', url, ...label)).includes('\u001b'));
    }
  });

  test('HTTPS is verified, and credentials go only where they should', async () => {
    const database = newDatabase();
    const [[cert, tls], [stranger, strangerTls]] = ['127.0.0.1', '127.0.0.2'].map(newCertificate);
    const folders = await hostsOf('web');
    const writer = { PINSPECT_USER: 'writer', PINSPECT_PASSWORD: 'open sesame' };
    const reader = { PINSPECT_USER: 'reader', PINSPECT_PASSWORD_FILE: fileWith('\ufeffopen sesame\r\n'), PINSPECT_CA_FILE: cert };
    const requests = [];
    const log = (request, passOn) => requests.push(request) && passOn(base);

    await withFront(log, (front) => assertRefused(['push', '--to', front, ...folders], 1, /subject name/,
      { ...writer, PINSPECT_CA_FILE: stranger }), strangerTls);
    await withFront(log, async (front) => {
      const url = `${front}/?database=${database}`;
      await assertRefused(['push', '--to', url, ...folders], 1, /certificate.*PINSPECT_CA_FILE/, writer);
      assert.deepEqual(requests, []);
      assert.doesNotMatch(await assertRefused(['push', '--to', url, ...folders], 1, /check PINSPECT_USER/,
        { ...writer, PINSPECT_PASSWORD: 'hunter2', PINSPECT_CA_FILE: cert }), /hunter2/);
      await assertRefused(['push', '--to', url, ...folders], 1, /readonly/, reader);
      await complete(pushing(url, ...folders), { ...writer, PINSPECT_CA_FILE: cert });
      const { stdout } = await complete([pinspect, 'report', '--from', url], reader);
      assert.deepEqual(facts(stdout), facts(await output('report', ...folders)));
      assert.ok(requests.every((request) => request.headers.authorization && !request.url.includes('sesame')));
    }, tls);

    requests.length = 0;
    await withFront(log, (elsewhere) => withFront(() => ({ status: 307, headers: { location: elsewhere } }), (front) =>
      assertRefused(['push', '--to', front, ...folders], 1, /redirect, which is not followed/, writer)));
    assert.deepEqual(requests, []);
    await withFront(({ headers }) => ({ status: 403, body: `\u001b[2J open sesame ${headers.authorization}` }), (front) =>
      assertRefused(['report', '--from', front], 1, /status 403: \\x1b\[2J \*+ Basic \*+\n$/, writer));
  });

  test('no answer of a server crashes a query, or passes for a stored batch', async () => {
    const database = newDatabase();
    const folders = await hostsOf('web', { extras: true });
    await push(`${base}/?database=${database}`, ...folders);
    const answers = [];
    let count, victim, spoil;
    await withFront(async (request, passOn) => {
      const index = count++;
      const { status, body } = answers[index] ??= await passOn(base);
      return { status, body: index === victim ? spoil(Buffer.from(body)) : body };
    }, async (front) => {
      const query = ['report', '--processes', '--from', `${front}/?database=${database}`];
      count = 0;
      await output(...query);
      const exact = [(body) => body.subarray(0, -1), (body) => Buffer.concat([body, Buffer.from('Code: 241')])];
      const wild = [(body) => body.fill(0xff), (body) => body.fill(0), (body) => body.fill(0xff, body.length >> 1),
        (body) => body.reverse(), () => ''];
      for (victim = 0; victim < answers.length; victim++) {
        for (spoil of [...exact, ...wild]) {
          count = 0;
          const { status, stderr } = await attempt(query);
          assert.ok(status === 1 ? /^pinspect: .*\n$/.test(stderr) : status === 0 && wild.includes(spoil), `${status} ${stderr}`);
        }
      }
    });
    await withFront((request, passOn) => (request.inserts ? { status: 200, body: '<h1>Back soon</h1>' } : passOn(base)),
      (front) => assertRefused(['push', '--once', '--retry-for', '0', '--to', `${front}/?database=${database}`, ...folders],
        1, /not what ClickHouse would give/));
  });

  test('a stripped program gets its names from --symbols', async () => {
    const cwd = newFolder(), url = newUrl(), file = join(newFolder(), 'pinspect.data');
    succeed(['sh', '-ec', 'c++ -O2 -g -o whole "$0"; strip -o program whole', inProject('tests/programs/inlining.cpp')], { cwd });
    succeed([pinspect, 'record', '-o', file, '--', join(cwd, 'program')]);
    await push(url, file);
    assert.equal(weightIn(await collapsed('--from', url), ';main'), 0);
    assert.equal(weightIn(await collapsed('--from', url, '--symbols', cwd), ';main'), weightIn(await collapsed(file, '--symbols', cwd), ';main'));
    assert.notEqual(weightIn(await collapsed('--from', url, '--symbols', cwd), ';main'), 0);
  });

  test('frames that the database lacks are counted and marked', async () => {
    const database = newDatabase(), url = `${base}/?database=${database}`;
    await push(url, ...await simulate(fileWith('main;work 1'), { name: 'web', from: EVENING }));
    await sql(base, `TRUNCATE TABLE ${database}.stacks`);
    assert.deepEqual(await collapsed('--from', url), ['[not in the database] 600']);
    assert.match(await output('report', '--from', url), /600 samples have frames that are \[not in the database\]/);
  });

  test('tables that are missing, new or of a later version are told apart', async () => {
    const database = newDatabase(), url = `${base}/?database=${database}`;
    const folders = await hostsOf('web');
    await assertRefused(['report', '--from', url], 1, /has no tables of pinspect/);
    await assertRefused(['push', '--to', url, '--to', url, ...folders], 1, /name it with --cluster/);
    await push(url, ...folders);
    await assertRefused(['push', '--to', url, '--cluster', 'fleet', ...folders], 1, /made for a single server/);
    await sql(base, `DROP DATABASE ${database}`);
    assert.match(await push(url, ...folders), /sent 1 file/);
    await sql(base, `DROP TABLE ${database}.about`);
    await sql(base, `CREATE VIEW ${database}.about AS SELECT toUInt32(2) AS version, toUInt64(1) AS identity, '' AS cluster_name`);
    for (const args of [['report', '--from', url], ['push', '--to', url, ...folders]])
      await assertRefused(args, 1, /of version 2, and this pinspect knows only version 1/);
  });

  test('tables of version 1 read whole, and the same file still counts once in them', async () => {
    const url = `${base}/?database=version1`, file = inProject('tests/fixtures/version1.data');
    for (const statement of fs.readFileSync(inProject('tests/fixtures/fleet1.sql'), 'utf8').trim().split('\n'))
      await sql(base, statement);
    const truth = await collapsed(file), stored = await sql(base, 'SELECT count() FROM version1.stacks');
    assert.deepEqual(await collapsed('--from', url), truth);
    await push(url, file);
    assert.deepEqual(await collapsed('--from', url), truth);
    assert.equal(await sql(base, 'SELECT count() FROM version1.stacks'), stored);
  });

  test('diff finds a change beyond the scatter of hosts, and no other', async () => {
    const url = newUrl();
    const release = async (version, shares, settings) => push(url, '--label', 'service=web', '--label', `version=${version}`,
      ...(await Promise.all(shares.map((share, i) => simulate(fileWith(`main;parse ${share}\nmain;render ${100 - share}`),
        { name: `v${version}.${i}.`, from: EVENING, hertz: 200, ...settings })))).flat());
    const diff = async (...args) => JSON.parse(await output('diff', '--json', '--from', url, '--label', 'service=web', ...args));
    const parse = ({ functions }) => functions.find(({ name }) => name === 'parse');
    const usual = Array.from({ length: 24 }, (_, i) => 22 + (i * 7) % 17); // 22 to 38
    await release(1, usual);
    await release(2, usual.slice(0, 12).map((share) => share + 25), { from: EVENING + DAY, minutes: 2 });
    await release(3, [36]);

    const byLabel = await diff('--label', 'version=1', '--vs', '--label', 'version=2');
    assert.deepEqual([byLabel.before.length, sum(byLabel.after.map(({ samples }) => samples))], [8, 12 * 2 * 12000]);
    assert.ok(parse(byLabel).significant && parse(byLabel).low < 25 && parse(byLabel).high > 25);
    assert.deepEqual([byLabel.whole.change, byLabel.whole.significant], [0, false]);
    const noon = '2025-03-15T12:00Z';
    assert.ok(parse(await diff('--until', noon, '--vs', '--since', noon)).significant);

    // Its samples alone would make 6 points certain, but hosts differ by as much.
    const canary = parse(await diff('--label', 'version=1', '--vs', '--label', 'version=3'));
    assert.ok(canary.change > 4 && !canary.significant, JSON.stringify(canary));
    assert.match(await output('diff', '--from', url, '--label', 'version=1', '--vs', '--label', 'version=3'),
      /^Before +version=1: 24 hosts; 288,000 samples of cpu\nAfter +version=3: 1 host;.*\nWhole +60 s a recorded minute/);
    await assertRefused(['diff', '--from', url, '--vs', '--label', 'version=4'], 1, /version=4: no profile has/);
    await assertRefused(['diff', '--from', url, '-e', 'wall', '--vs', '--label', 'version=2'], 1, /has no event 'wall'/);
  });
});

describe('two shards of two replicas', () => {
  let cluster;
  const replicated = () => eventually(() => isReplicated(cluster), 'the replicas agree');
  const labelled = (name) => ['--label', `case=${name}`];

  async function assertStored(name, folders) {
    await replicated();
    const truth = facts(await output('report', '-n', '0', ...folders));
    for (const url of cluster.urls)
      assert.deepEqual(facts(await output('report', '-n', '0', '--from', url, ...labelled(name))), truth);
  }

  before(async () => (cluster = await startClickHouse('cluster')));
  after(() => cluster?.stop());

  test('hosts that start at once make the tables, and the totals are those of their files', async () => {
    const folders = await hostsOf('first', { hosts: 8, minutes: 3, extras: true });
    await Promise.all(cluster.urls.map((url, i) =>
      push(url, '--cluster', 'fleet', ...labelled('first'), ...folders.slice(2 * i, 2 * i + 2))));
    await assertStored('first', folders);
    const held = await Promise.all(cluster.urls.map((url) => sql(url, 'SELECT uniqExact(host) FROM pinspect.profiles_local')));
    assert.ok(held[0] > 0 && held[2] > 0 && Number(held[0]) + Number(held[2]) === 8, `${held}`);
  });

  test('a push that is killed and restarted', async () => {
    const folders = await hostsOf('killed', { hosts: 4, minutes: 3, from: EVENING + 2 * DAY });
    await killAtEachInsert(cluster.urls[0], 'pinspect', folders, ...labelled('killed'));
    await assertStored('killed', folders);
  });

  test('a batch that is resent through every server, and again with the state lost', async () => {
    const folders = await hostsOf('resent', { hosts: 4, from: EVENING + 4 * DAY });
    await withFront(async (request, passOn) => {
      if (request.inserts) await Promise.all(cluster.urls.map((url) => passOn(url)));
      return passOn(cluster.urls[0]);
    }, (front) => push(front, ...labelled('resent'), ...folders));
    forget(folders);
    await push(cluster.urls[3], ...labelled('resent'), ...folders);
    await assertStored('resent', folders);
  });

  test('a file that is resent after its host has moved to another shard', async () => {
    const folders = await hostsOf('moved', { from: EVENING + 20 * DAY });
    await push(cluster.urls[0], ...labelled('moved'), ...folders);
    await replicated();
    // With one more shard, the rows lie where the host's hash no longer leads.
    const shards = [cluster.urls[0], cluster.urls[2]];
    const held = await Promise.all(shards.map((url) =>
      sql(url, "SELECT * FROM pinspect.profiles_local WHERE has(labels, 'case=moved') FORMAT TabSeparated")));
    const [home, other] = held[0] ? shards : shards.reverse();
    await sql(other, `INSERT INTO pinspect.profiles_local FORMAT TabSeparated\n${held.join('')}\n`);
    await sql(home, "ALTER TABLE pinspect.profiles_local DROP PARTITION '2025-04-03'");
    await replicated();
    forget(folders);
    await push(cluster.urls[1], ...labelled('moved'), ...folders);
    await assertStored('moved', folders);
  });

  test('old days are dropped everywhere, and the others stay whole', async () => {
    const folders = await hostsOf('old', { hosts: 4, minutes: 3, from: EVENING - 9 * DAY });
    await push(cluster.urls[1], ...labelled('old'), ...folders);
    await replicated();
    const { stderr } = await complete([pinspect, 'push', '--to', cluster.urls[2], '--drop-before', '2025-03-06T15:00Z']);
    assert.equal(stderr, 'pinspect: dropped 1 day before 2025-03-06 00:00:00 UTC\n');
    await replicated();
    assert.deepEqual(await collapsed('--from', cluster.urls[0], ...labelled('old')),
      await collapsed(...folders, '--since', '2025-03-06T00:00Z'));
    for (const table of ['stacks', 'functions'])
      assert.equal(await sql(cluster.urls[0], `SELECT min(day) FROM pinspect.${table}`), '2025-03-06');
  });

  test('a server that does not report in time fails a drop only if the day is still there', async () => {
    await push(cluster.urls[1], ...await hostsOf('late', { from: EVENING - 19 * DAY }));
    await replicated();
    for (const drops of [false, true]) {
      await withFront(async (request, passOn) => {
        if (!request.body.includes('DROP PARTITION')) return passOn(cluster.urls[2]);
        if (drops) await passOn(cluster.urls[2]).then(replicated);
        return { status: 500, body: 'Code: 159. There are 1 unfinished hosts' };
      }, async (front) => assert.equal((await attempt(['push', '--to', front, '--drop-before', '2025-03-01'])).status, drops ? 0 : 1));
    }
  });

  test('a replica of each shard that is killed in mid-push', async () => {
    const folders = await hostsOf('replica', { hosts: 16, minutes: 10, from: EVENING + 6 * DAY });
    const killed = [];
    const killing = (node, server, waits, batches = 0) => async (request, passOn) => {
      if (server > 1 && !killed.includes(1)) return undefined;
      const answer = passOn(cluster.urls[server - 1]);
      if (request.inserts !== 'profiles' || ++batches !== 2) return answer;
      if (waits) await answer;
      await cluster.obey(`kill ${node}`);
      killed.push(node);
      return waits ? undefined : answer;
    };
    // The first dies when it has stored a batch, before it can say so. The third dies behind the second.
    await withFront(killing(1, 1, true), (first) => withFront(killing(3, 2, false), (second) =>
      push(`${first},${second}`, ...labelled('replica'), ...folders)));
    assert.deepEqual(killed.sort(), [1, 3]);

    // What they had not passed on can be made up for from the files.
    const again = folders.slice(0, 4), everywhere = cluster.urls.join();
    await push(everywhere, ...labelled('replica'), ...again);
    assert.deepEqual(await collapsed('--from', everywhere, ...again.flatMap((path) => ['--label', `host=${basename(path)}`])),
      await collapsed(...again));

    for (const node of killed) await cluster.obey(`start ${node}`);
    await assertStored('replica', folders);
  });
});
