// For `make soak`: JVMs survive being translated, time after time.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Facility, javaWithApi } from './facility.js';
import { jdks } from './harness.js';
import { requestOptions } from './traces.js';

export function testTracedRequests() {
  for (const jdk of jdks) {
    test(`200 JVMs trace a request [${jdk.name}]`, () => {
      const facility = new Facility();
      for (let i = 0; i < 200; i++) {
        const command = javaWithApi(jdk, ...requestOptions, 'TracedRequest', i % 2 ? 'current' : 'thread', '1');
        assert.equal(facility.succeed(command).stdout, '101\n');
      }
    });
  }
}
