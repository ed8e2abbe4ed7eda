// OpenSpiel as a judge of policies, and as an opponent. It runs in a Python child process.
import { execFileSync, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { pythonEnv } from '../../scripts/python-env.mjs';

const SCRIPT = fileURLToPath(new URL('../interop/python/spiel_reference.py', import.meta.url));
const lineOf = (request, gameId, options) => `${JSON.stringify([request, gameId, options])}\n`;

/** Calls a function of spiel_reference.py on the game with one of Finch's ids. */
export function askSpiel(request, gameId, options = {}) {
  const input = lineOf(request, gameId, options);
  return JSON.parse(execFileSync(pythonEnv('test'), [SCRIPT], { input, maxBuffer: 2 ** 28, encoding: 'utf8' }));
}

/** OpenSpiel's exact exploitability of `probabilities(observation, { actionMask })`, in a built-in game of poker. */
export function spielExploitability(gameId, probabilities) {
  const policy = {};
  for (const [key, { observation, mask }] of Object.entries(askSpiel('information_states', gameId))) {
    const given = probabilities(Float32Array.from(observation), { actionMask: mask });
    const legal = [...mask.keys()].filter((move) => mask[move]);
    const total = legal.reduce((sum, move) => sum + given[move], 0);
    if (!(Math.abs(total - 1) < 1e-4)) throw new RangeError(`The legal moves' probabilities sum to ${total} at ${key}`);
    policy[key] = legal.map((move) => [move, given[move] / total]);
  }
  return askSpiel('exploitability', gameId, { policy });
}

const [ROWS, COLUMNS] = [6, 7];

/** Some order of alternating moves that leads to an observation of Connect Four. */
export function movesTo(observation) {
  const stones = observation.reduce((sum, flag) => sum + flag, 0);
  const heights = new Array(COLUMNS).fill(0);
  const deadEnds = new Set();
  const from = (count) => {
    if (count === stones) return [];
    if (deadEnds.has(heights.join(''))) return undefined;
    const plane = ((stones - count) % 2) * ROWS * COLUMNS;
    for (const [column, height] of heights.entries()) {
      if (height === ROWS || !observation[plane + (ROWS - 1 - height) * COLUMNS + column]) continue;
      heights[column]++;
      const rest = from(count + 1);
      heights[column]--;
      if (rest) return [column, ...rest];
    }
    deadEnds.add(heights.join(''));
    return undefined;
  };
  return from(0);
}

/** A bot for ConnectFour-v0 that asks OpenSpiel's C++ MCTSBot. Call its `close()` afterwards. */
export function mctsBot({ rollouts, seed }) {
  const child = spawn(pythonEnv('test'), [SCRIPT], { stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = new Promise((resolve) => child.on('close', resolve));
  // A write to a dead child fails too, but the missing answer gives the better message.
  child.stdin.on('error', () => undefined);
  const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const mcts = async (observation, _info, random) => {
    const options = { moves: movesTo(observation), rollouts, seed: (seed + random.integer(2 ** 31)) % 2 ** 31 };
    child.stdin.write(lineOf('mcts_move', 'ConnectFour-v0', options));
    const { done, value } = await answers.next();
    if (done) throw new Error("OpenSpiel's process has ended");
    return JSON.parse(value);
  };
  const close = async () => {
    child.stdin.end();
    await exited;
  };
  return Object.assign(mcts, { close });
}
