// OTLP as its published schema decodes it, and `push` to receivers that fail, stall and refuse.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { attempt, withFront } from '../support/clickhouse.js';
import { fileWith, inProject, jdks, needs, needsPerf, newFolder, pinspect, succeed } from '../support/harness.js';
import { sum } from '../support/profile.js';
import { needsServers, recordStore, withStore } from '../support/store.js';

const python = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'pinspect-otlp/bin/python');
const FILE = inProject('tests/fixtures/version1.data');
const OK = { status: 200, body: '' };
const ours = (file = FILE) => succeed([pinspect, 'export', '-f', 'collapsed', file]).stdout.trim().split('\n').sort();
const exported = (file) => succeed([pinspect, 'export', '-f', 'otlp', file], { encoding: 'buffer' }).stdout;

/** Fails on any field that the schema lacks. */
const decode = (input) => JSON.parse(succeed([python, '-c', `
import sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import ExportProfilesServiceRequest
request = ExportProfilesServiceRequest.FromString(sys.stdin.buffer.read())
size = request.ByteSize()
request.DiscardUnknownFields()
assert request.ByteSize() == size
print(MessageToJson(request, always_print_fields_with_no_presence=True))`], { input }).stdout);

/** The samples of the CPU profiles, as { names, count, link }. */
function samplesOf({ dictionary: { stringTable, stackTable, locationTable, functionTable, linkTable }, resourceProfiles }) {
  const profiles = resourceProfiles.flatMap(({ scopeProfiles }) => scopeProfiles.flatMap((scope) => scope.profiles));
  return profiles.filter(({ periodType }) => stringTable[periodType.typeStrindex] === 'cpu').flatMap(({ samples }) => samples.map((sample) => ({
    names: stackTable[sample.stackIndex].locationIndices.flatMap((index) => locationTable[index].lines)
      .map(({ functionIndex }) => stringTable[functionTable[functionIndex].nameStrindex]).reverse(),
    count: sample.values.length ? sum(sample.values.map(Number)) : sample.timestampsUnixNano.length,
    link: linkTable[sample.linkIndex],
  })));
}

function collapse(requests) {
  const sums = new Map();
  for (const { names, count } of requests.flatMap(samplesOf)) {
    const key = names.map((name) => name.replaceAll(';', ':')).join(';');
    sums.set(key, (sums.get(key) ?? 0) + count);
  }
  return [...sums].map((entry) => entry.join(' ')).sort();
}

/** A message with one text in this field. */
const text = (field, value) => Buffer.concat([Buffer.from([field << 3 | 2, value.length]), Buffer.from(value)]);

/** `answer` gets the number of the request and its body. Gives the result, and every request. */
async function push(answer, { protocol = 'otlp', args = [], env } = {}) {
  const requests = [];
  const result = await withFront(async (request) => {
    const entry = { ...request, at: Date.now() };
    requests.push(entry);
    return entry.answer = await answer(requests.length, request.body);
  }, (url) => attempt(['push', '--protocol', protocol, '--to', url, '--label', 'service=shop', ...args, FILE], env));
  const accepted = requests.filter((request) => request.answer?.status === 200);
  return { ...result, requests, decoded: () => accepted.map(({ body }) => decode(gunzipSync(body))) };
}

describe('OTLP', needs(existsSync(python), 'needs the opentelemetry-proto that .ci/run fetches'), () => {
  test('an export has our stacks', () => assert.deepEqual(collapse([decode(exported(FILE))]), ours()));

  test('a request\'s samples have its trace id', { ...needsPerf, ...needsServers }, () => withStore(jdks.at(-1), 'tomcat', async (client, pid) => {
    const id = '4bf92f3577b34da6a3ce929d0e0e4736';
    const profile = await recordStore(client, pid, ['-e', 'cpu,requests', '-i', 'cpu=100us'], async () => {
      for (let i = 0; i < 20; i++) await client.get('/search?q', { traceparent: `00-${id}-00f067aa0ba902b7-01` });
    });
    const linked = samplesOf(decode(exported(profile.file))).filter(({ link }) => Buffer.from(link.traceId, 'base64').toString('hex') === id);
    assert.ok(linked.some(({ names }) => names.some((name) => name.startsWith('Store.'))));
  }));

  test('push has labels and credentials, and outlasts a receiver that fails and stalls', async () => {
    const answers = [() => undefined, () => ({ status: 503 }), () => ({ status: 429, headers: { 'retry-after': '2' } }), () => sleep(500, OK)];
    const { status, stderr, requests, decoded } = await push((n) => answers[n - 1](),
      { env: { PINSPECT_USER: 'me', PINSPECT_PASSWORD: 'secret', PINSPECT_HTTP_HEADER: 'X-Scope-OrgID: seven' } });
    assert.equal(status, 0, stderr);
    assert.ok(requests[3].at - requests[2].at >= 2000);
    const { url, headers } = requests[3];
    assert.deepEqual([url, headers['content-type'], headers.authorization, headers['x-scope-orgid']],
      ['/v1development/profiles', 'application/x-protobuf', `Basic ${btoa('me:secret')}`, 'seven']);
    assert.deepEqual(collapse(decoded()), ours());
    assert.match(JSON.stringify(decoded()[0].resourceProfiles[0].resource), /"service\.name".*?"shop"/);
  });

  test('what is too large is sent in pieces, each sample once', async () => {
    const whole = exported(FILE).length;
    const { status, stderr, decoded } = await push((n, body) => (n < 3 || gunzipSync(body).length > whole * 2 ? { status: 413 } : OK));
    assert.equal(status, 0, stderr);
    assert.ok(decoded().length > 1);
    assert.deepEqual(collapse(decoded()), ours());
  });
});

test('what a receiver refuses or partly rejects is told, and not sent again', async () => {
  const partly = text(1, Buffer.concat([Buffer.from([8, 1]), text(2, 'too old')]));
  for (const [answer, message] of [[{ status: 400, body: text(2, 'bad \x1b[2J') }, /400: bad \\x1b/], [{ status: 500 }, /500/],
    [{ status: 401 }, /PINSPECT_USER/], [{ status: 200, body: partly }, /rejected 1 .*too old/]]) {
    const { status, stderr, requests } = await push(() => answer);
    assert.deepEqual([status, requests.length], [1, 1], stderr);
    assert.match(stderr, message);
  }
});

test('a page in the place of a receiver is no success, and the file stays to be sent', async () => {
  const folder = newFolder();
  fileWith(readFileSync(FILE), join(folder, 'a.data'));
  let answer = { status: 200, body: '<html>Sign in</html>' };
  let count = 0;
  await withFront(() => (count++, answer), async (url) => {
    const once = async () => (await attempt(['push', '--protocol', 'otlp', '--once', '--retry-for', '1s', '--to', url, folder])).status;
    assert.equal(await once(), 1);
    [answer, count] = [OK, 0];
    assert.deepEqual([await once(), await once(), count], [0, 0, 1], `${readdirSync(folder)}`);
  });
});

test('Pyroscope gets a pprof for each event, with labels', async () => {
  const { status, stderr, requests } = await push((n) => (n === 1 ? { status: 500 } : OK), { protocol: 'pyroscope' });
  assert.equal(status, 0, stderr);
  const { url, body } = requests[1];
  assert.equal(url, '/push.v1.PusherService/Push');
  assert.match(succeed(['protoc', '--decode_raw'], { input: body }).stdout, /"__name__"\s+2: "process_cpu"[^]*"service_name"\s+2: "shop"/);
  const pprof = gunzipSync(body.subarray(body.indexOf(Buffer.from([0x1f, 0x8b, 8])), body.findIndex((byte, i) => byte === 0x12 && body[i + 1] === 36 && body[i + 10] === 0x2d)));
  assert.deepEqual(ours(fileWith(pprof)), ours());
});
