import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runInNewContext } from 'node:vm';
import { exportPolicy } from 'finch-rl';
import { beforeEach, expect, it } from 'vitest';
import { captureWarnings, ROOT, runNode, scratch } from '../support/helpers.js';
import { AGENTS, expectSameActions, KERNELS, play, scriptFor } from './cases.js';

beforeEach(() => void captureWarnings());

async function codeOf(agent) {
  const path = join(scratch(), 'policy.js');
  await exportPolicy(agent, { format: 'js', path });
  return readFileSync(path, 'utf8');
}

/** Runs it with nothing but the language's own globals. */
async function exported(agent) {
  const code = (await codeOf(agent)).replace(/^export /gm, '');
  return runInNewContext(`'use strict';${code};({ act, player })`);
}

it.each(Object.entries({ ...AGENTS, ...KERNELS }))("gives the agent's own actions: %s", async (_, make) => {
  const agent = await make();
  const script = scriptFor(agent);
  expectSameActions(play(await exported(agent), script), play(agent, script));
});

it.each(['PPO, recurrent', 'PPO, stacked parts'])('players keep apart, and survive bad input: %s', async (name) => {
  const agent = await AGENTS[name]();
  const policy = await exported(agent);
  const { steps, episodes } = scriptFor(agent);
  const [own, player, other] = [agent.player(), policy.player(), policy.player()];
  const actions = episodes[0].map(({ observation }, i) => {
    other.act(episodes[1][i].observation);
    policy.act(steps[0].observation);
    expect(() => player.act([])).toThrow('observation');
    return player.act(observation);
  });
  expectSameActions(
    actions,
    episodes[0].map(({ observation }) => own.act(observation)),
  );
});

it('takes nested and typed arrays, booleans and nested masks', async () => {
  const agent = await AGENTS['PPO, MultiDiscrete']();
  const policy = await exported(agent);
  const actionMask = [[false, true, true], [1, 1], Uint8Array.of(1, 0, 1, 1)];
  const observations = scriptFor(agent).steps.map(({ observation: { screen, rest, ...others } }) => ({
    ...others,
    screen: Uint8ClampedArray.from(screen),
    rest: [rest[0].map(Boolean), rest[1], [rest[2].slice(0, 2), Float64Array.from(rest[2].slice(2))]],
    level: others.level[0],
  }));
  const actionsOf = (actor) => observations.map((observation) => actor.act(observation, { actionMask }));
  expectSameActions(actionsOf(policy), actionsOf(agent));
});

it('refuses what the agent refuses, and to sample without probabilities', async () => {
  const agents = {
    single: await AGENTS.PPO(),
    team: await AGENTS.MADDPG(),
    mixed: await AGENTS['PPO, mixed actions'](),
  };
  const policies = {
    single: await exported(agents.single),
    team: await exported(agents.team),
    mixed: await exported(agents.mixed),
  };
  const fine = [1, 2, 3, 4];
  for (const [kind, observation, options, message] of [
    ['single', [1, 2, 3], {}, 'observation must be an array of 4 values, got an array of 3'],
    ['single', undefined, {}, 'observation must be an array of 4 values, got undefined'],
    ['single', [1, NaN, 3, 4], {}, 'observation[1] must be a finite float32 number, got NaN'],
    ['single', [1, 2, '3', 4], {}, 'observation[2] must be a finite float32 number, got "3"'],
    ['single', fine, { actionMask: [0, 0, 0] }, 'actionMask leaves no legal action'],
    ['single', fine, { actionMask: [0, 2, 0] }, 'actionMask[1] must be 0, 1, true or false, got 2'],
    ['single', fine, { mask: [1, 1, 1] }, 'options has the unknown key "mask"'],
    ['mixed', fine, { actionMask: [1, 1, 1] }, 'actionMask must be an object'],
    ['mixed', fine, { actionMask: { sticks: [1] } }, 'actionMask has the unknown key "sticks"'],
    ['mixed', fine, { actionMask: { stick: [1] } }, 'actionMask.stick applies only to discrete actions'],
    ['mixed', fine, { actionMask: { rest: [[1, 1]] } }, 'actionMask.rest must be an array of 3 values'],
    ['mixed', fine, { actionMask: { rest: [null, null, [0, 0, 1, 1, 1]] } }, 'actionMask.rest[2] leaves no legal'],
    ['team', { c: fine }, {}, 'observation has the unknown key "c"'],
    ['team', fine, {}, 'observation must be an object'],
    ['team', { a: { x: [1, 2], y: [0, 2] } }, {}, 'observation.a.y[1] must be a whole number from 0 to 1, got 2'],
    ['team', { b: [1, 2, 3] }, { actionMask: { b: [1] } }, 'actionMask.b applies only to discrete actions'],
  ]) {
    expect(() => agents[kind].act(observation, options)).toThrow();
    expect(() => policies[kind].act(observation, options)).toThrow(message);
  }
  expect(() => policies.team.act({ b: [1, 2, 3] }, { deterministic: false })).toThrow('does not sample');
});

it('holds only what acting needs, and names only as text', async () => {
  const agent = await AGENTS.MADDPG();
  const code = await codeOf(agent);
  const actors = Object.entries(agent.weights()).filter(([name]) => name.startsWith('actor'));
  const count = Number(code.match(/decode\("[^"]*", (\d+)\)/)[1]);
  expect(count - actors.flatMap(([, values]) => [...values]).length).toBeLessThan(50);
  expect(code).not.toMatch(/convolve|<\/script|[^\n -~]/);
  expect(code.length).toBeLessThan(20_000);
});

it('has types that strict TypeScript holds its users to', async () => {
  const folder = scratch();
  await exportPolicy(await AGENTS.PPO(), { path: join(folder, 'single.js') });
  await exportPolicy(await AGENTS['MATD3, stacked'](), { path: join(folder, 'team.mjs') });
  await exportPolicy(await AGENTS['PPO, MultiDiscrete'](), { path: join(folder, 'parts.mjs') });
  await exportPolicy(await AGENTS['PPO, mixed actions'](), { path: join(folder, 'mixed.mjs') });
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  writeFileSync(
    join(folder, 'game.ts'),
    `import * as mixed from './mixed.mjs';
    import * as parts from './parts.mjs';
    import { act, type Game, player, probabilities, searchPlayer, value } from './single.js';
    import * as team from './team.mjs';
    const choice: number = act(new Float32Array(4), { actionMask: [true, false, true] }) + player().act([1, 2, 3, 4]);
    // @ts-expect-error
    act(choice);
    act([1], { deterministic: false, seed: value([1]) + probabilities([1])[0] + player().probabilities([1])[0] });
    declare const game: Game;
    searchPlayer({ simulations: 9 })([1], undefined, undefined, { game, player: 0 }).toFixed();
    // @ts-expect-error
    team.act({ b: [[1]] }, { deterministic: false });
    const some = team.player().act({ a: { x: [1, 2], y: [0, 1] }, b: [1, 2, 3] }, { actionMask: { a: [1] } });
    const both: [number, number[]] = [some.a, some.b];
    // @ts-expect-error
    team.player().act({ b: both[1] }).a.toFixed();
    // @ts-expect-error
    team.act({ c: [1] });
    team.act({ b: [[1, 2, 3]] });
    declare const anyone: Partial<team.Observation>;
    team.player().act(anyone).a?.toFixed();
    mixed.act([1], { actionMask: { rest: [[1, 0], null, undefined] } }).rest[2][0].toFixed();
    // @ts-expect-error
    mixed.act([1], { actionMask: { stick: [1] } });
    // @ts-expect-error
    mixed.act([1]).rest[3];
    declare const seen: parts.Observation;
    parts.act({ ...seen, level: 1, screen: [[[1]]] }, { actionMask: [[1], [0]] }).length;
    // @ts-expect-error
    parts.act({ ...seen, rest: [[1]] });`,
  );
  const flags = ['--strict', '--noEmit', '--module', 'nodenext', '--lib', 'es2020', 'game.ts'];
  const result = await runNode([join(ROOT, 'node_modules/typescript/bin/tsc'), ...flags], { cwd: folder });
  expect(result).toMatchObject({ stdout: '', status: 0 });
});
