// TensorBoard's file format: a sequence of records, each an `Event` protocol buffer with its length and two checksums.
import { PbfWriter } from 'pbf';
import { crc32With } from './crc.js';

// The field numbers of the messages that are written here.
const EVENT = { wallTime: 1, step: 2, fileVersion: 3, summary: 5, sessionLog: 7 };
const SESSION_LOG = { status: 1 };
const SUMMARY = { value: 1 };
const VALUE = { tag: 1, simpleValue: 2, tensor: 8, metadata: 9 };
const METADATA = { pluginData: 1 };
const PLUGIN_DATA = { pluginName: 1 };
const TENSOR = { dtype: 1, stringValue: 8 };
const [SESSION_START, STRING_TYPE] = [1, 7];

const crc32c = crc32With(0x82f63b78);

function maskedChecksum(bytes: Uint8Array): number {
  const crc = crc32c(bytes);
  return (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0;
}

function message(pbf: PbfWriter, field: number, write: () => void): void {
  pbf.writeMessage(field, write, undefined);
}

/** Encodes one event as a record of the file. `time` is in seconds since 1970. */
function record(time: number, step: number, write: (pbf: PbfWriter) => void): Buffer {
  const pbf = new PbfWriter();
  pbf.writeDoubleField(EVENT.wallTime, time);
  pbf.writeVarintField(EVENT.step, step);
  write(pbf);
  const event = pbf.finish();
  const bytes = Buffer.alloc(event.length + 16);
  bytes.writeBigUInt64LE(BigInt(event.length));
  bytes.writeUInt32LE(maskedChecksum(bytes.subarray(0, 8)), 8);
  bytes.set(event, 12);
  bytes.writeUInt32LE(maskedChecksum(event), 12 + event.length);
  return bytes;
}

/** The first events of a file. The session-start event makes a running TensorBoard drop what it read before. */
export function openingEvents(time: number): Buffer[] {
  return [
    record(time, 0, (pbf) => pbf.writeStringField(EVENT.fileVersion, 'brain.Event:2')),
    record(time, 0, (pbf) =>
      message(pbf, EVENT.sessionLog, () => pbf.writeVarintField(SESSION_LOG.status, SESSION_START)),
    ),
  ];
}

function writeText(pbf: PbfWriter, markdown: string): void {
  message(pbf, VALUE.metadata, () =>
    message(pbf, METADATA.pluginData, () => pbf.writeStringField(PLUGIN_DATA.pluginName, 'text')),
  );
  message(pbf, VALUE.tensor, () => {
    pbf.writeVarintField(TENSOR.dtype, STRING_TYPE);
    pbf.writeStringField(TENSOR.stringValue, markdown);
  });
}

/** Encodes tagged values as one event. Numbers become scalars, and strings become Markdown text. */
export function summaryEvent(time: number, step: number, values: readonly [string, number | string][]): Buffer {
  return record(time, step, (pbf) =>
    message(pbf, EVENT.summary, () => {
      for (const [tag, value] of values) {
        message(pbf, SUMMARY.value, () => {
          pbf.writeStringField(VALUE.tag, tag);
          if (typeof value === 'number') pbf.writeFloatField(VALUE.simpleValue, value);
          else writeText(pbf, value);
        });
      }
    }),
  );
}
