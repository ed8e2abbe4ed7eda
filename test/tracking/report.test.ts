import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { describeMutation, familyOf, mutationLabel } from '#src/tracking/report/page/family.js';
import { rangeAround, rangeBetween } from '#src/tracking/report/page/range.js';
import { swarmOffsets } from '#src/tracking/report/page/swarm.js';
import { encodePng } from '#src/tracking/report/png.js';
import { scratch } from '../support/helpers.js';
import { dataOf, historyOf, longHistory, MARKUP, memberOf, writeReport } from '../support/report.js';

const written = (history, rest) => writeReport(join(scratch(), 'report.html'), history, rest);
const familyIn = async (history) => familyOf(dataOf(await written(history)));

it("unfolds to each member's own values, and to the elite's ancestors", async () => {
  const history = longHistory(6, 40);
  const { nodes, line, varying } = await familyIn(history);
  for (const [index, { members }] of history.entries()) {
    for (const [slot, { id, parent, hp, hidden, parameters }] of members.entries()) {
      const { attributes, origin } = nodes[index][slot];
      expect(attributes['hp.lr'] / hp.lr).toBeCloseTo(1, 4);
      expect([attributes['hidden.actor'], attributes.parameters]).toEqual([hidden.actor.join('×'), parameters]);
      if (index > 0) expect(origin.id).toBe(slot === 0 ? id : parent);
    }
  }
  expect(varying).toEqual(['hp.lr', 'hidden.actor', 'parameters']);
  expect(line.at(-1).fitness).toBeCloseTo(history.at(-1).eliteFitness, 2);
  expect(line.map(({ origin }) => origin)).toEqual([undefined, ...line.slice(0, -1)]);
});

it('ends the line in the generation that made the elite, though its id lives on', async () => {
  const lower = { mutation: 'lr', hp: { lr: 0.0008, gamma: 0.99 } };
  const { line } = await familyIn(
    historyOf([
      [memberOf(0, null, 1), memberOf(1, null, 2)],
      [memberOf(1, null, 3), memberOf(2, 0, 9, lower)],
      [memberOf(2, 0, 5, { hp: lower.hp }), memberOf(3, 2, 4)],
    ]),
  );
  expect(line.map((life) => [life.id, describeMutation(life)])).toEqual([
    [0, 'none'],
    [2, 'lr 0.001 → 8e-4'],
  ]);
});

it('keeps the elite in its own generation when it is scored again', async () => {
  const history = historyOf([
    [memberOf(0, null, 9), memberOf(1, null, 2)],
    [memberOf(0, null, 3), memberOf(2, 0, 4)],
    [memberOf(2, 0, 5), memberOf(3, 2, 4)],
  ]);
  [history[1].eliteFitness, history[2].eliteFitness] = [8, 7];
  const { line, confirmedFitness } = await familyIn(history);
  expect([line, confirmedFitness]).toMatchObject([[{ id: 0, generation: 1, fitness: 9 }], 7]);
});

it.each([
  ['resample', { lr: 0.0011, gamma: 0.5 }, 'gamma ↓ +1', 'resample: lr 0.001 → 0.0011, gamma 0.99 → 0.5'],
  ['restart', { lr: 0.01, gamma: 0.9 }, 'lr ↑ +1', 'restart: lr 0.001 → 0.01, gamma 0.99 → 0.9'],
  ['pb2', { lr: 0.002, gamma: 0.99 }, 'lr ↑', 'pb2: lr 0.001 → 0.002'],
  ['resample', { lr: 0.001, gamma: 0.99 }, 'no change', 'resample, which changed nothing'],
])('says what a %s to %o changed', async (mutation, hp, label, description) => {
  const { line } = await familyIn(historyOf([[memberOf(0, null, 1)], [memberOf(1, 0, 2, { mutation, hp })]]));
  const [, copy] = line;
  expect([copy.kind, mutationLabel(copy, 16), describeMutation(copy)]).toEqual(['hyperparameter', label, description]);
});

it('zooms to whole generations within the run', () => {
  expect(rangeBetween(7.6, 2.2, 10)).toEqual([3, 7]);
  expect(rangeBetween(4.1, 4.3, 10)).toEqual([4, 4]);
  expect(rangeBetween(20, 30, 10)).toEqual([10, 10]);
  expect(rangeAround(1, 0.5, 5, 10)).toEqual([1, 5]);
  expect(rangeAround(6, 0.5, 0.2, 10)).toEqual([6, 6]);
  expect(rangeAround(6, 0.5, 40, 10)).toEqual([1, 10]);
});

it('puts dots that would cover each other side by side, within the room there is', () => {
  expect(swarmOffsets([50, 50, 52, 90], 10, 100)).toEqual([0, 10, -10, 0]);
  expect(swarmOffsets([5, 5, 5, 5, 5], 10, 8)).toEqual([0, 2, -2, 4, -4]);
});

it("traces a copy of a diverged member's unrecorded stand-in to the best", async () => {
  const { nodes } = await familyIn(
    historyOf([
      [memberOf(0, null, -Infinity), memberOf(1, null, 2), memberOf(2, null, 1)],
      [memberOf(3, 1, 3), memberOf(4, 2, 1), memberOf(5, 3, 1)],
    ]),
  );
  expect(nodes[0][0].fitness).toBe(null);
  expect(nodes[1].map(({ origin }) => origin.id)).toEqual([1, 2, 1]);
});

it('spreads a metric over the members that have a finite value of it', async () => {
  const members = [4, Number.NaN, 1, Infinity, 2, undefined].map((loss, id) =>
    memberOf(id, null, id, { metrics: loss === undefined ? {} : { loss } }),
  );
  expect(dataOf(await written(historyOf([members]))).generations[0].metrics).toEqual({ loss: [1, 2, 4] });
});

it('keeps markup out of the file, and secrets out of its settings', async () => {
  const config = {
    envName: MARKUP,
    wandbApiKey: 'hunter2',
    cluster: { url: 'redis://:hunter2@host' },
    initHp: { WANDB_API_KEY: 'hunter2' },
    mutation: { rate: 0.5, judge: { apiKey: 'hunter2' }, keys: ['hunter2'] },
    net: { hidden: [8, 8], activation: 'tanh', token: 'hunter2' },
  };
  const path = await written([], { config });
  const html = readFileSync(path, 'utf8');
  expect(html).not.toMatch(/hunter2|<!--|<img|\u2028/);
  expect(html.match(/<\/script/g)).toHaveLength(2);
  expect(dataOf(path).settings).toMatchObject({
    envName: MARKUP,
    'mutation.rate': 0.5,
    'net.hidden': '8, 8',
    'net.activation': 'tanh',
  });
});

it('thins a large picture', () => {
  const png = encodePng({ width: 5, height: 3, data: Uint8Array.from({ length: 60 }, (_, i) => i) }, 3);
  expect([png.readUInt32BE(16), png.readUInt32BE(20)]).toEqual([3, 2]);
  const pixels = (...indices) => indices.flatMap((i) => [0, 1, 2, 3].map((channel) => 4 * i + channel));
  expect([...inflateSync(png.subarray(41, -16))]).toEqual([0, ...pixels(0, 2, 4), 0, ...pixels(10, 12, 14)]);
});
