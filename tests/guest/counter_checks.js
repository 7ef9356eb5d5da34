// What must hold of the emulated counters at any speed of the guest's clock.
import assert from 'node:assert/strict';
import { assertNear } from '../e2e/support/profile.js';
import { testInGuest } from './guest.js';

export const loop = 40e6;
export const lines = (text) => text.match(/^\{.*/gm).map((line) => JSON.parse(line));
export const assertLoop = (count, what, share = 0.0001) => assertNear(count, loop, share * loop, what);
export const countOf = ({ events }, name) => events.find((event) => event.name === name).count;

/** The emulator counts a cycle for each nanosecond, so the CPI is known. */
export function testCounters(cpi) {
  testInGuest(`a group counts the loop within 0.01 %, with CPI ${cpi}`, 'counting grouped', ({ stdout }) => {
    const [cycles, instructions, raw] = lines(stdout);
    assertLoop(instructions.value, 'instructions');
    assertLoop(cycles.value / cpi, 'cycles');
    assert.equal(raw.value, instructions.value);
    assert.equal(cycles.running_ns, raw.running_ns);
  });

  testInGuest(`cpi counts a command's loop within 0.01 %, with CPI ${cpi}`,
    'for what in nothing loop; do pinspect cpi --json -- counting $what; done; pinspect cpi -- counting thread',
    ({ stdout }) => {
      const [startUp, looped] = lines(stdout);
      assertLoop(countOf(looped, 'instructions') - countOf(startUp, 'instructions'), 'instructions');
      assertNear(looped.cpi, cpi, 0.001, 'CPI');
      assert.equal(looped.mode, 'user');
      assert.match(stdout, new RegExp(`user mode only\\n.* cycles\\n +40,.* instructions\\n +${cpi}\\.000 `));
    });

  // The emulator looks for an overflow of instructions only when cycles overflow, or on a tick.
  testInGuest(`samples of cycles and instructions land in the loop, where report shows CPI ${cpi}`,
    'pinspect record -e cycles,instructions -i cycles=200k -i instructions=500k -- counting loop', (profile) => {
      for (const [event, count, interval] of [['cycles', cpi * loop, 200e3], ['instructions', loop, 500e3]]) {
        const [, samples] = /^_start;.*;main;run_scenario;loop;run (\d+)$/m.exec(profile.read('export', '-f', 'collapsed', '-e', event));
        assertNear(samples * interval / count, 1, 0.05, `${event} in the loop`);

        const report = profile.read('report', '-e', event);
        assert.match(report, /Self CPI +Total CPI +Function/);
        assertNear(Number(/([\d.]+) +[\d.]+ +run /.exec(report)[1]), cpi, 0.07 * cpi, report);
        assertNear(Number(/ - +([\d.]+) +main /.exec(report)[1]), cpi, 0.07 * cpi, report);
      }
    });
}
