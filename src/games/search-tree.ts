// PUCT tree search (Silver et al., 2017), which also backs up proven results (Winands et al., 2008). Functions of this
// file are copied one by one into exported modules, so it holds only functions and imports only others that are copied.
import { mixBits } from '../agent/acting/sampling.js';
import type { Info } from '../env/env.js';
import type { TurnEnv, TurnResult } from '../env/turn-env.js';

export interface SearchOptions {
  /** How many lines of play are tried for each move. Each adds at most one position to the tree. Default 200. */
  simulations?: number;
}

/** A `BotFunction` that needs no more of a game than searching does. Its move is a promise if the game's `step` is. */
export type SearchBot = (
  observation: unknown,
  info: Info | undefined,
  random: { integer(count: number): number } | undefined,
  turn: { game: SearchedGame; player: number },
) => number | Promise<number>;

type SearchedGame = Pick<TurnEnv, 'players' | 'hiddenInformation' | 'step' | 'getState' | 'setState' | 'reseed'>;

/** @internal A policy and its critic. Both are about the player to move. */
export interface Evaluator {
  /** The result may be reused by the next call. */
  priors(observation: unknown, actionMask: unknown): ArrayLike<number>;
  value(observation: unknown): number;
  /** The discount from one of a player's turns to its next. */
  gamma: number;
}

interface Edge {
  move: number;
  prior: number;
  visits: number;
  /** The sum, over the visits, of the return of the player who makes the move. */
  total: number;
  /** The first position that the move led to. With chance, the others are in `outcomes`, by their keys. */
  child: TreeNode | undefined;
  outcomes: Map<number, TreeNode> | undefined;
}

interface TreeNode {
  /** A hash of what the game showed on arriving here. */
  key: number;
  /** -1 if the game is over. */
  player: number;
  /** What each player earned on arriving here. Undefined if nobody earned anything and the game goes on. */
  rewards: number[] | undefined;
  visits: number;
  /** The sum of the returns of `player` from here, starting with the critic's estimate. */
  total: number;
  /** Listed at the second visit, so that most leaves never need the policy. */
  edges: Edge[] | undefined;
  /** Each player's return under best play, once it is proven, and the move that earns it. */
  proven: number[] | undefined;
  provenMove: number;
}

interface Search {
  game: SearchedGame;
  evaluator: Evaluator;
  /** True while the game has shown no chance, no reward before its end, and one size of win and of loss. */
  canProve: boolean;
  win: number;
  loss: number;
  /** The largest size of a return so far. Values are divided by it, so that rewards may have any units. */
  scale: number;
}

type Steps<T> = Generator<unknown, T, unknown>;

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

/** Runs a generator that yields promises. It stays synchronous until the first of them. */
function runSteps<T>(steps: Steps<T>, next = steps.next()): T | Promise<T> {
  if (next.done) return next.value;
  return Promise.resolve(next.value).then(
    (value) => runSteps(steps, steps.next(value)),
    (error) => runSteps(steps, steps.throw(error)),
  );
}

function hashOf(value: unknown, start: number): number {
  if (typeof value !== 'object' || value === null) return mixBits(start + 1 + ((Number(value) * 65521) | 0));
  const items = ('length' in value ? value : Object.values(value)) as ArrayLike<unknown>;
  let hash = start;
  for (let i = 0; i < items.length; i++) hash = hashOf(items[i], hash);
  return hash;
}

function keyOf({ observation, rewards, player, terminated, truncated, info }: TurnResult<unknown>): number {
  return hashOf(rewards, terminated || truncated ? 0 : hashOf(observation, hashOf(info?.actionMask, player)));
}

function treeNode(key: number, player: number, rewards?: number[]): TreeNode {
  const proven = player < 0 ? rewards : undefined;
  return { key, player, rewards, visits: 0, total: 0, edges: undefined, proven, provenMove: -1 };
}

/** Checks a move's result, and notes what its rewards say about the game. Returns whether the game is over. */
function noteResult(search: Search, { player, rewards, terminated, truncated }: TurnResult<unknown>): boolean {
  const { players } = search.game;
  const isOver = terminated || truncated;
  if (!isOver && !(Number.isInteger(player) && player >= 0 && player < players))
    throw new RangeError(`searchPlayer: step() gave the player ${player}, but the players are 0 to ${players - 1}`);
  for (let i = 0; i < players; i++) {
    const reward = rewards?.[i];
    if (!Number.isFinite(reward)) throw new TypeError(`searchPlayer: step() gave player ${i} the reward ${reward}`);
    if (reward === 0) continue;
    if (!isOver || reward !== ((reward > 0 ? search.win : search.loss) || reward)) search.canProve = false;
    search[reward > 0 ? 'win' : 'loss'] = reward;
    search.scale = Math.max(search.scale, Math.abs(reward));
  }
  return isOver;
}

/** The node for what a move led to. A second outcome of one move shows that the game has chance. */
function childOf(search: Search, edge: Edge, result: TurnResult<unknown>): TreeNode {
  const isOver = noteResult(search, result);
  const key = keyOf(result);
  const known = edge.child?.key === key ? edge.child : edge.outcomes?.get(key);
  if (known) return known;
  const rewards = Array.from(result.rewards);
  const node = treeNode(key, isOver ? -1 : result.player, isOver || rewards.some(Boolean) ? rewards : undefined);
  if (edge.child) {
    search.canProve = false;
    edge.outcomes = (edge.outcomes ?? new Map()).set(key, node);
  } else edge.child = node;
  return node;
}

function edgesOf({ evaluator }: Search, observation: unknown, info: Info | undefined): Edge[] {
  const mask = info?.actionMask as ArrayLike<unknown> | undefined;
  const priors = evaluator.priors(observation, mask);
  const edges: Edge[] = [];
  for (let move = 0; move < priors.length; move++) {
    if (!mask || mask[move])
      edges.push({ move, prior: priors[move], visits: 0, total: 0, child: undefined, outcomes: undefined });
  }
  // A policy that was trained without search is too sure of itself, so half of the prior is uniform.
  for (const edge of edges) edge.prior = (edge.prior + 1 / edges.length) / 2;
  return edges;
}

/** The proven return of the player who makes a move, if it is known. */
function provenReturn(search: Search, { player }: TreeNode, edge: Edge): number | undefined {
  return search.canProve ? edge.child?.proven?.[player] : undefined;
}

function selectEdge(search: Search, node: TreeNode, isRoot: boolean): Edge {
  const edges = node.edges as Edge[];
  // The root goes on trying all of its moves, so that chance or a larger win can still show.
  const followsProofs = search.canProve && !isRoot;
  if (followsProofs && node.proven) return edges.find(({ move }) => move === node.provenMove) ?? edges[0];
  const exploration = 1.25 * (search.scale || 1) * Math.sqrt(node.visits);
  const untried = node.total / node.visits;
  let best = edges[0];
  let bestScore = -Infinity;
  for (const edge of edges) {
    const proven = provenReturn(search, node, edge);
    if (followsProofs && proven !== undefined && proven < 0) continue;
    const value = proven ?? (edge.visits > 0 ? edge.total / edge.visits : untried);
    const score = value + (exploration * edge.prior) / (1 + edge.visits);
    if (score > bestScore) {
      best = edge;
      bestScore = score;
    }
  }
  return best;
}

function setProven({ evaluator }: Search, node: TreeNode, move: number, returns: ArrayLike<number>): void {
  node.proven = Array.from(returns);
  node.proven[node.player] *= evaluator.gamma;
  node.provenMove = move;
}

/** A position is proven once one of its moves is a proven win, or all of them are proven. */
function tryToProve(search: Search, node: TreeNode): void {
  let best: Edge | undefined;
  let bestReturn = -Infinity;
  let isOpen = false;
  for (const edge of node.edges as Edge[]) {
    const proven = provenReturn(search, node, edge);
    if (proven === undefined) isOpen = true;
    else if (proven > bestReturn) {
      best = edge;
      bestReturn = proven;
    }
  }
  if (best?.child?.proven && (bestReturn > 0 || !isOpen)) setProven(search, node, best.move, best.child.proven);
}

/** Tries each legal move at a new leaf for a win at once, which costs far less than a pass through a network. */
function* findWin(search: Search, node: TreeNode, mask: readonly unknown[]): Steps<void> {
  const { game } = search;
  for (let move = 0; move < mask.length && !node.proven; move++) {
    if (!mask[move]) continue;
    const state = game.getState?.();
    const stepped = game.step(move);
    const result = (isThenable(stepped) ? yield stepped : stepped) as TurnResult<unknown>;
    if (noteResult(search, result) && result.rewards[node.player] > 0) setProven(search, node, move, result.rewards);
    game.setState?.(state);
  }
}

/** Plays from the root to a new position or to the end of the game, and backs up each player's return. */
function* simulate(search: Search, root: TreeNode, choices: number): Steps<void> {
  const { game, evaluator } = search;
  const nodes = [root];
  const path: Edge[] = [];
  const returns = new Array<number>(game.players).fill(0);
  for (let node = root; ; ) {
    const edge = selectEdge(search, node, node === root);
    const stepped = game.step(edge.move);
    const result = (isThenable(stepped) ? yield stepped : stepped) as TurnResult<unknown>;
    node = childOf(search, edge, result);
    path.push(edge);
    nodes.push(node);
    if (node.player < 0) break;
    if (node.visits > 0) {
      node.edges ??= edgesOf(search, result.observation, result.info);
      continue;
    }
    // The critic knows only the player to move. The others are taken to lose in equal shares what that player gains.
    const value = evaluator.value(result.observation);
    if (!Number.isFinite(value)) throw new RangeError(`searchPlayer: the critic gave the value ${value}`);
    returns.fill(-value / (game.players - 1))[node.player] = value;
    search.scale = Math.max(search.scale, Math.abs(value));
    const mask = (result.info?.actionMask ?? new Array(choices).fill(1)) as ArrayLike<unknown>;
    if (search.canProve) yield* findWin(search, node, Array.from(mask));
    if (search.canProve && node.proven) returns.splice(0, game.players, ...node.proven);
    break;
  }
  for (let depth = path.length; depth >= 0; depth--) {
    const node = nodes[depth];
    node.visits++;
    if (node.player >= 0) {
      node.total += returns[node.player];
      if (depth < path.length) {
        path[depth].visits++;
        path[depth].total += returns[node.player];
        if (search.canProve && !node.proven && nodes[depth + 1].proven) tryToProve(search, node);
      }
      returns[node.player] *= evaluator.gamma;
    }
    if (node.rewards) for (let i = 0; i < returns.length; i++) returns[i] += node.rewards[i];
  }
}

/** The quickest proven win, or else the most visited move that is not proven to lose, or else the slowest loss. */
function bestMove(search: Search, root: TreeNode): number {
  const proven = (edge: Edge): number => provenReturn(search, root, edge) ?? 0;
  const edges = root.edges as Edge[];
  return edges.sort((a, b) => proven(b) - proven(a) || b.visits - a.visits || b.prior - a.prior)[0].move;
}

/** The name of a field that looks like a random generator's state, at most `depth` levels down. */
function generatorField(state: unknown, depth: number): string | undefined {
  if (depth === 0 || typeof state !== 'object' || state === null || 'length' in state) return undefined;
  for (const [key, value] of Object.entries(state)) {
    const found = /^(p?rng|random|seed)(_?state)?$/i.test(key) ? key : generatorField(value, depth - 1);
    if (found) return found;
  }
  return undefined;
}

function assertSearchable(turn: Parameters<SearchBot>[3] | undefined): void {
  const game = turn?.game;
  if (typeof game?.step !== 'function' || !(game.players >= 2))
    throw new TypeError('searchPlayer: the fourth argument must be { game, player }, with a game of players and step');
  const player = turn?.player as number;
  if (!(Number.isInteger(player) && player >= 0 && player < game.players))
    throw new RangeError(`searchPlayer: player must be from 0 to ${game.players - 1}, got ${player}`);
  if (game.hiddenInformation)
    throw new TypeError('searchPlayer: the game has hiddenInformation, and a search would see what it hides');
  if (typeof game.getState !== 'function' || typeof game.setState !== 'function')
    throw new TypeError('searchPlayer: the game needs getState and setState, so that moves can be taken back');
  const field = !game.reseed && generatorField(game.getState(), 3);
  if (field)
    throw new TypeError(
      `searchPlayer: the game's state has "${field}", so a search would foresee its chance. Give the game reseed(seed)`,
    );
}

function* searchMove(
  evaluator: Evaluator,
  simulations: number,
  ...[observation, info, random, { game, player }]: Parameters<SearchBot>
): Steps<number> {
  const search = { game, evaluator, canProve: !game.reseed, win: 0, loss: 0, scale: 0 };
  const root = treeNode(0, player);
  root.edges = edgesOf(search, observation, info);
  if (root.edges.length === 1) return root.edges[0].move;
  root.visits = 1;
  root.total = evaluator.value(observation);
  const choices = (info?.actionMask as ArrayLike<unknown> | undefined)?.length ?? root.edges.length;
  for (let i = 0; i < simulations; i++) {
    // A state is restored only once, since `setState` may keep it and change it.
    const state = game.getState?.();
    try {
      game.reseed?.(random ? random.integer(2 ** 31) : Math.floor(Math.random() * 2 ** 31));
      yield* simulate(search, root, choices);
    } finally {
      game.setState?.(state);
    }
  }
  return bestMove(search, root);
}

/** @internal */
export function createSearch(evaluator: Evaluator, options: SearchOptions = {}): SearchBot {
  if (typeof options !== 'object' || options === null)
    throw new TypeError(`searchPlayer: the options must be an object such as { simulations: 200 }, got ${options}`);
  const { simulations = 200, ...rest } = options;
  for (const key in rest) throw new TypeError(`searchPlayer: unknown option "${key}". Known: simulations`);
  if (!Number.isInteger(simulations) || simulations < 1 || simulations > 1e6)
    throw new RangeError(`searchPlayer: simulations must be a whole number from 1 to 1000000, got ${simulations}`);
  return function search(observation, info, random, turn) {
    assertSearchable(turn);
    return runSteps(searchMove(evaluator, simulations, observation, info, random, turn));
  };
}
