import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { makeEnv, Random } from 'finch-rl';
import { expect, it, onTestFinished, vi } from 'vitest';
import { MessageReader, MessageWriter } from '#envs/python/wire.js';
import { scratch } from '../support/helpers.js';

const GREETING = Buffer.from('\0finch bridge 1\0');

function header(size) {
  const bytes = Buffer.alloc(8);
  bytes.writeInt32LE(size ^ 0x464e4348, bytes.writeUInt32LE(size));
  return bytes;
}

/** A value's bytes, without the header, target and method of a call. */
function encode(value) {
  const writer = new MessageWriter();
  writer.add(0, 0, value);
  return writer.finish().subarray(16);
}

const message = (body) => Buffer.concat([header(body.length), body]);

function read(bytes, chunk = 4096) {
  const reader = new MessageReader();
  const all = Buffer.concat([Buffer.from('a banner\n'), GREETING, bytes]);
  const messages = [];
  for (let at = 0; at < all.length; at += chunk) messages.push(...reader.push(all.subarray(at, at + chunk)));
  return messages;
}

it('values survive, however the stream is cut', () => {
  const arrays = [fc.uint8Array(), fc.int32Array(), fc.float32Array(), fc.float64Array()];
  const values = fc.array(fc.oneof(fc.jsonValue({ maxDepth: 3 }), fc.double(), ...arrays), { maxLength: 4 });
  const property = fc.property(values, fc.integer({ min: 1, max: 40 }), (sent, chunk) => {
    const bytes = message(Buffer.concat(sent.map(encode)));
    expect(read(Buffer.concat([bytes, bytes]), chunk)).toEqual([sent, sent]);
  });
  fc.assert(property, { seed: 1 });
});

it('a damaged message is read or refused, and never waited for', () => {
  const random = new Random(1);
  const whole = message(encode([{ mask: Uint8Array.of(1, 0), name: 'é' }, Float32Array.of(1, 2), 0.5, 3, [[null]]]));
  const outcomes = { read: 0, refused: 0, waiting: 0 };
  for (let i = 0; i < 5000; i++) {
    const bytes = Buffer.from(whole);
    for (let n = random.integer(3); n >= 0; n--) bytes[random.integer(bytes.length)] = random.integer(i % 2 ? 14 : 256);
    try {
      outcomes[read(bytes, 1 + random.integer(100)).length === 1 ? 'read' : 'waiting']++;
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      outcomes.refused++;
    }
  }
  expect(outcomes.waiting).toBe(0);
  expect(Math.min(outcomes.read, outcomes.refused)).toBeGreaterThan(500);
});

it('refuses what is too large or too deep, and keeps the message whole', () => {
  expect(() => read(header(2 ** 31))).toThrow('over the limit');
  expect(() => read(message(Buffer.from([6, 255, 255, 255, 255])))).toThrow('past the end');
  expect(() => read(message(Buffer.alloc(50_000, Buffer.from([6, 1, 0, 0, 0]))))).toThrow('too deeply');
  expect(() => new MessageReader().push(Buffer.alloc(2 ** 21))).toThrow('no greeting');
  const cycle = [];
  cycle.push(cycle);
  const writer = new MessageWriter();
  expect(() => writer.add(1, 1, cycle)).toThrow('holds itself');
  expect(writer.finish()).toEqual(header(0));
});

it.skipIf(process.platform === 'win32').each([
  ['a bad header', Buffer.alloc(8), 'fails its check'],
  ['too many answers', message(Buffer.alloc(2)), 'do not match the calls'],
])('a child that sends %s and stays alive fails the call', async (_, bytes, reason) => {
  const python = join(scratch(), 'python');
  writeFileSync(`${python}.out`, Buffer.concat([GREETING, bytes]));
  writeFileSync(python, '#!/bin/sh\ncat "$0.out"\nexec sleep 60\n', { mode: 0o755 });
  vi.stubEnv('FINCH_PYTHON', python);
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(makeEnv('gymnasium:CartPole-v1')).rejects.toThrow(reason);
});
