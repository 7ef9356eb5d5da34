// Makes a recording, reads it through the command line, and compares it with the truth.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { newFolder, pinspect, succeed } from './harness.js';

/** A frame is given by its name or by a pattern. */
const matches = (name, frame) => (frame instanceof RegExp ? frame.test(name) : name === frame);

/** Whether the names hold these frames in this order, with or without others between them. */
function holds(names, frames) {
  let next = 0;
  for (const name of names) if (next < frames.length && matches(name, frames[next])) next++;
  return next === frames.length;
}

export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
export const weightOf = (stacks) => sum(stacks.map((stack) => stack.weight));
export const isWhole = ({ names }) => !['[broken]', '[truncated]'].includes(names[0]);

/** The `truth cpu_ms` lines of a program's output, as [frame, milliseconds, stalled milliseconds]. */
export const truthOf = (stdout) =>
  [...stdout.matchAll(/^truth cpu_ms:(.*) (\d+)(?:\+(\d+))?$/gm)]
    .map(([, frame, ms, stalled = 0]) => [frame, Number(ms), Number(stalled)]);

/** All of a truth, as that of one frame. */
export const allIn = (frame, truth) => [[frame, ...[1, 2].map((field) => sum(truth.map((entry) => entry[field])))]];

export function assertNear(actual, expected, tolerance, what) {
  assert.ok(Math.abs(actual - expected) <= tolerance,
    `${what}: ${actual} is not within ${tolerance} of ${expected}`);
}

export class Profile {
  #stacks;

  /** The interval is in milliseconds, or in events where the event is not time. */
  constructor({ engine, interval = 1, event, options = [] } = {}) {
    this.file = join(newFolder(), 'pinspect.data');
    this.interval = interval;
    this.options = [
      '-o', this.file,
      ...(event ? ['-e', event, '-i', `${interval}`] : ['-i', `${interval * 1000}us`]),
      ...(engine ? ['--engine', engine] : []),
      ...options,
    ];
  }

  /** The command line that records the command into this profile. */
  recording(command) {
    return [pinspect, 'record', ...this.options, '--', ...command];
  }

  /** The output of a subcommand that reads the recording. */
  read(...args) {
    return succeed([pinspect, ...args, this.file]).stdout;
  }

  info() {
    return JSON.parse(this.read('info', '--json'));
  }

  records(type) {
    return this.read('dump', '--json').trimEnd().split('\n').map((line) => JSON.parse(line))
      .filter((entry) => entry.type === type);
  }

  /** The collapsed stacks that hold these frames, root first, as { names, weight }. */
  stacks(...frames) {
    this.#stacks ??= [...this.read('export', '-f', 'collapsed').matchAll(/^(.*) (\d+)$/gm)]
      .map(([, stack, weight]) => ({ names: stack.split(';'), weight: Number(weight) }));
    return this.#stacks.filter(({ names }) => holds(names, frames));
  }

  /** Samples × interval of the stacks that hold these frames. */
  total(...frames) {
    return weightOf(this.stacks(...frames)) * this.interval;
  }

  /** The heaviest stacks, for a failure's message. */
  describe(stacks = this.stacks()) {
    return [...stacks].sort((a, b) => b.weight - a.weight).slice(0, 8)
      .map(({ names, weight }) => `\n${weight} ${names[0]} … ${names.slice(-8).join(';')}`).join('');
  }

  /** The last frame was sampled, and nearly always in a whole stack under the others. */
  assertCalledThrough(...frames) {
    const all = weightOf(this.stacks(frames.at(-1)));
    const right = weightOf(this.stacks(...frames).filter(isWhole));
    assert.ok(all > 0 && right >= 0.95 * all,
      `${right} of ${all} samples are whole and hold ${frames.join(' > ')}${this.describe()}`);
  }

  /** Each frame has about the CPU time that the program printed for it. */
  assertTimes(truth) {
    assert.notEqual(truth.length, 0, 'the program printed no truth');
    for (const [frame, ms, stalled = 0] of truth) {
      // A thread's clock may leave out interrupts, and what a hypervisor took just before them.
      const doubtful = stalled + this.total(frame, /^asm_(sysvec_|common_interrupt)/);
      const total = this.total(frame);
      assertNear(Math.min(Math.max(ms, total - doubtful), total), ms, ms / 4,
        `milliseconds in ${frame}${this.describe()}\n`);
    }
  }
}

/** The event's total in the stacks that hold this frame, or in all. */
export function totalsOf(profile, event, metric) {
  const stacks = [...profile.read('export', '-f', 'collapsed', '-e', event, '--metric', metric)
    .matchAll(/^(.*) (\d+)$/gm)].map(([, stack, value]) => [stack.split(';'), Number(value)]);
  return (...frames) => sum(stacks.map(([names, value]) =>
    (frames.every((frame) => names.includes(frame)) ? value : 0)));
}

/** Records a command that must succeed. Gives the profile, with the command's output in it. */
export function record(settings, command, runOptions) {
  const profile = new Profile(settings);
  const { stdout, stderr } = succeed(profile.recording(command), runOptions);
  return Object.assign(profile, { stdout, stderr, truth: truthOf(stdout) });
}

/**
 * Repeats the command until its frames have used that much CPU time. The timer engine samples once
 * a kernel tick, so it needs more. The times make 4 points at least 4.5 standard errors at 250 Hz.
 */
export function assertShares(engine, command, seconds) {
  const frames = new Map();
  const total = (field) => sum([...frames.values()].map((frame) => frame[field]));
  while (total('measured') < seconds[engine] * 1000) {
    const profile = record({ engine, interval: 0.5 }, command);
    assert.notEqual(profile.truth.length, 0, 'the program printed no truth');
    for (const [name, ms] of profile.truth) {
      const { measured = 0, sampled = 0 } = frames.get(name) ?? {};
      frames.set(name, { measured: measured + ms, sampled: sampled + profile.total(name) });
    }
  }
  for (const [name, { measured, sampled }] of frames)
    assertNear(sampled / total('sampled'), measured / total('measured'), 0.04, `share of ${name}`);
  assertNear(total('sampled') / total('measured'), 1, 0.25, 'sampled over measured time');
}
