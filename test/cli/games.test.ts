import { spawn } from 'node:child_process';
import { renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import {
  createPopulation,
  DQN,
  makeEnv,
  PPO,
  playMatch,
  searchPlayer,
  TournamentSelection,
  trainSelfPlay,
} from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { argumentEntries } from '#cli/config/read.js';
import { withGame } from '#cli/runs/game.js';
import { yamlOf } from '#cli/runs/launch.js';
import { openRun } from '#cli/runs/open.js';
import { score } from '#cli/runs/score.js';
import { ConsoleLogger } from '#src/tracking/console.js';
import { ROOT, scratch } from '../support/helpers.js';
import { dataOf } from '../support/report.js';
import { finch, resolved, runOf, trained, written } from './support.js';

const GAME = `
algorithm: { name: PPO }
environment: { name: TicTacToe-v0, num_envs: 16 }
network: { hidden: [8] }
training: { pop_size: 2, seed: 3, total_steps: 4000, workers: 0 }
tracking: { verbose: false }
`;
const FIRST_LEGAL = 'export const first = (_, info) => [...info.actionMask].indexOf(1);\nexport default first;';
const outcomeOf = ({ fitnesses, population }) => ({
  fitnesses,
  members: population.map((agent) => [agent.hp, agent.weights()]),
});

async function savedAgent(id) {
  const [agent] = createPopulation(PPO, { env: await makeEnv(id), size: 1, seed: 1, net: { hidden: [8] } });
  const path = join(scratch(), 'agent.safetensors');
  await agent.save(path);
  return { agent, path };
}

describe('a config for a game', () => {
  it.each([PPO, DQN].map((each) => [each.name, each]))(
    'trains %s as the library does, when written out',
    async (name, algorithm) => {
      const env = await makeEnv('TicTacToe-v0', { numEnvs: 16 });
      const pop = createPopulation(algorithm, { env, size: 2, seed: 3, net: { hidden: [8] } });
      const tournament = new TournamentSelection();
      const direct = await trainSelfPlay({ env, pop, tournament, totalSteps: 4000, workers: 0, verbose: false });
      const result = await trained(await runOf(yamlOf(await runOf(GAME, [`algorithm.name=${name}`]))));
      expect(outcomeOf(result)).toEqual(outcomeOf(direct));
      expect(result.population[0].state.chosen.hp).not.toContain('entCoef');
    },
  );

  it('keeps an entropy bonus that is set, and gives no steps to a run that time ends', async () => {
    const settings = ['algorithm.ent_coef=0.03', 'training.total_steps=null', 'training.max_seconds=5'];
    const { algorithm, training } = await resolved(GAME, settings);
    expect(algorithm.ent_coef).toBe(0.03);
    expect([training.total_steps, training.max_steps, training.share]).toEqual([undefined, undefined, true]);
  });

  it.each([
    [['training.eval_steps=5'], /training.eval_steps does not apply to self-play/],
    [['eval_environment.name=TicTacToe-v0'], /eval_environment.name does not apply to self-play/],
    [['environment.name=CartPole-v1', 'training.archive_size=4'], /archive_size applies only to self-play/],
    [['algorithm.name=IPPO'], /IPPO can't play against itself/],
    [['training.opponents=[gone.ts]'], /training.opponents has "gone.ts", but there is no such file/],
  ])('refuses %s', (settings, message) => expect(runOf(GAME, settings)).rejects.toThrow(message));

  it('rates its opponents, and resumes in a project that has moved', async () => {
    const file = written({ 'project/run.yaml': GAME, 'project/bot.mjs': FIRST_LEGAL });
    const project = dirname(file);
    await (await savedAgent('TicTacToe-v0')).agent.save(join(project, 'old.safetensors'));
    const opponents = `training.opponents=[${project}/old.safetensors, {module: ${project}/bot.mjs, export_name: first}]`;
    const settings = [
      opponents,
      'algorithm.learn_step=128',
      'training.total_steps=null',
      'training.max_steps=768',
      'training.evo_steps=256',
    ];
    const whole = await trained(await openRun(file, argumentEntries(settings)));
    expect(Object.keys(whole.ratings)).toEqual(expect.arrayContaining(['opponent 0', 'opponent 1']));

    const half = await finch(['train', file, ...settings, 'training.max_steps=512', '--out', join(project, 'run')]);
    expect(half.status, half.stderr).toBe(0);
    renameSync(project, `${project}-moved`);
    const folder = join(`${project}-moved`, 'run');
    const run = await openRun(join(folder, 'config.yaml'), argumentEntries(['training.max_steps=768']));
    expect(outcomeOf(await trained(run, folder, true))).toEqual(outcomeOf(whole));
    expect(dataOf(join(folder, 'report.html')).takes.at(-1).replay.whole).toBe(true);
    await expect(score(folder, {})).rejects.toThrow(/is a game.*finch match/);
    expect(await withGame([folder, 'random'], {}, async ({ env }) => env.name)).toBe('TicTacToe-v0');
  });
});

describe('finch match', () => {
  it('gives what playMatch gives', async () => {
    const { agent, path } = await savedAgent('TicTacToe-v0');
    const bot = `${written({ 'bot.mjs': FIRST_LEGAL })}#first`;
    const { stdout } = await finch([
      'match',
      path,
      bot,
      '--games',
      '30',
      '--seed',
      '2',
      '--opening-moves',
      '2',
      '--json',
    ]);
    const first = (_, info) => info.actionMask.indexOf(1);
    const env = await makeEnv('TicTacToe-v0', { numEnvs: 8 });
    expect(JSON.parse(stdout)).toEqual(await playMatch(env, [agent, first], { games: 30, seed: 2, openingMoves: 2 }));
  });

  it('lets the first player search, where the game allows it', async () => {
    const [board, poker] = [await savedAgent('TicTacToe-v0'), await savedAgent('KuhnPoker-v0')];
    const played = (...names) =>
      withGame(names, { simulations: 100 }, ({ env, players }) => playMatch(env, players, { games: 10, seed: 1 }));
    const players = [searchPlayer(board.agent, { simulations: 100 }), board.agent];
    const env = await makeEnv('TicTacToe-v0', { numEnvs: 8 });
    const result = await played(board.path, board.path);
    expect(result).toEqual(await playMatch(env, players, { games: 10, seed: 1 }));
    expect(result.wins).toBeGreaterThan(result.losses);
    await expect(played('random', board.path)).rejects.toThrow(/random, since it is no agent/);
    await expect(played(poker.path, 'random')).rejects.toThrow(/has hidden information/);
  });

  it('says what is wrong with the game', async () => {
    const { path } = await savedAgent('TicTacToe-v0');
    const opened = (names, env) => withGame(names, { env }, async () => {});
    await expect(opened(['random', 'random'])).rejects.toThrow(/name the game with --env/);
    await expect(opened(['random', 'random'], 'CartPole-v1')).rejects.toThrow(/neither a TurnEnv/);
    await expect(opened(['random', path], 'ConnectFour-v0')).rejects.toThrow(path);
  });
});

describe('finch play', () => {
  /** Types `input`, and then ends it, or sends `signal` at the first question. */
  function play(args, input, signal = undefined) {
    const child = spawn(process.execPath, [join(ROOT, 'dist/cli/main.js'), 'play', ...args]);
    let stdout = '';
    child.stdout.on('data', (data) => {
      const wasAsked = stdout.includes('Your move');
      stdout += data;
      if (signal && !wasAsked && stdout.includes('Your move')) child.kill(signal);
    });
    if (!signal) child.stdin.end(input);
    return new Promise((resolve) => child.on('close', (status) => resolve({ stdout, status })));
  }

  it('asks again after an illegal move, and names the winner', async () => {
    const args = [written({ 'bot.mjs': FIRST_LEGAL }), '--env', 'TicTacToe-v0', '--seat', '1'];
    const { stdout, status } = await play(args, '0\nx\n9\n1.5\n4\n2\n6\n');
    expect(stdout.match(/is not a legal move/g)).toHaveLength(4);
    expect(stdout).toContain('X X O\nX O 5\nO 7 8\nYou win. Your return is 1.');
    expect(status).toBe(0);
  });

  it("hides the opponent's card, and ends on Ctrl-C", async () => {
    const { stdout, status } = await play(['random', '--env', 'KuhnPoker-v0', '--seat', '1'], '', 'SIGINT');
    expect(stdout.match(/player \d: [JQK?]/g)).toEqual(['player 0: ?', expect.stringMatching(/1: [JQK]/)]);
    expect(status).toBe(130);
  });
});

it('the console calls a rating a rating, and counts down to maxSeconds', () => {
  let text = '';
  const logger = new ConsoleLogger([], { write: (part) => (text += part), isTTY: false });
  logger.start({ config: { players: 2, maxSeconds: 600 }, totalSteps: 1e12, history: [] });
  logger.generation({ generation: 1, members: [{ fitness: 80, metrics: {} }], eliteFitness: 80, steps: 10 });
  expect(text).toMatch(/rating 80;.* (10m 0s|9m \d+s) left/);
});
