// The declaration file of an exported module.

import type { Space } from '../../env/spaces.js';
import { packageVersion } from '../../storage/package.js';
import type { Policy, PolicyAgent } from '../policy.js';
import type { Estimates } from './estimates.js';
import { literal } from './module.js';

const FLAGS = 'ArrayLike<number | boolean>';

const SAMPLING = `/** Default true: the likeliest action. Otherwise it is sampled. */
  deterministic?: boolean | undefined;
  /** With \`deterministic: false\`: a whole number that decides the sample. */
  seed?: number | undefined;`;
const NO_SAMPLING = `/** This policy does not sample. */
  deterministic?: true | undefined;`;

const SEARCH = `
/** What a move leads to. The observation and the mask are those of \`player\`, who moves next. */
export interface Turn {
  player: number;
  observation: Observation;
  rewards: ArrayLike<number>;
  terminated: boolean;
  truncated?: boolean | undefined;
  info?: { actionMask?: ActionMask | undefined } | undefined;
}

export interface Game<Result = Turn> {
  players: number;
  step(action: number): Result;
  getState(): unknown;
  setState(state: unknown): void;
  /** For a game whose state decides its chance: draws all that is still to come from \`seed\`. */
  reseed?(seed: number): void;
}

/** A bot that chooses moves by tree search, and leaves the game as it was. \`simulations\` defaults to 200. */
export function searchPlayer(options?: { simulations?: number }): <Result extends Turn | Promise<Turn>>(
  observation: Observation,
  info: Turn['info'],
  random: { integer(count: number): number } | undefined,
  turn: { game: Game<Result>; player: number },
) => Result extends Turn ? number : number | Promise<number>;
`;

function recordType(entries: readonly (readonly [string, string])[], modifier = ''): string {
  return `{ ${entries.map(([key, type]) => `${literal(key)}${modifier}: ${type}`).join('; ')} }`;
}

function valueType(space: Space): string {
  switch (space.kind) {
    case 'Discrete':
      return 'number';
    case 'Box': {
      const nested = space.shape.reduce((inner) => `ArrayLike<${inner}>`, 'number');
      return space.shape.length === 1 ? nested : `ArrayLike<number> | ${nested}`;
    }
    case 'Dict':
      return recordType(Object.entries(space.spaces).map(([key, part]) => [key, valueType(part)]));
    case 'Tuple':
      return `readonly [${space.spaces.map(valueType).join(', ')}]`;
    default:
      return FLAGS;
  }
}

function actionType(space: Space): string {
  if (space.kind === 'Dict')
    return recordType(Object.entries(space.spaces).map(([key, part]) => [key, actionType(part)]));
  if (space.kind === 'Tuple') return `[${space.spaces.map(actionType).join(', ')}]`;
  return space.kind === 'Discrete' ? 'number' : 'number[]';
}

function maskType(space: Space): string {
  const partType = (part: Space): string => `${part.kind === 'Box' ? '' : `${maskType(part)} | `}null | undefined`;
  switch (space.kind) {
    case 'Box':
      return 'undefined';
    case 'Dict':
      return recordType(
        Object.entries(space.spaces).map(([key, part]) => [key, partType(part)]),
        '?',
      );
    case 'Tuple':
      return `readonly [${space.spaces.map(partType).join(', ')}]`;
    default:
      return space.kind === 'MultiDiscrete' ? `${FLAGS} | readonly ${FLAGS}[]` : FLAGS;
  }
}

export function typesOf({ agents, frames, memory }: Policy, { probabilities, value, gamma }: Estimates): string {
  const isTeam = agents[0].id !== undefined;
  const each = (type: (agent: PolicyAgent) => string, modifier?: string): string => {
    const entries = agents.map((agent) => [agent.id as string, type(agent)] as const);
    return isTeam ? recordType(entries, modifier) : entries[0][1];
  };
  // A team returns actions only for the agents whose observations it is given.
  const signatures = (given: string): string[] =>
    isTeam
      ? [
          `act<Id extends keyof Action>(observation: Pick<${given}, Id>, options?: ActOptions): Pick<Action, Id>;`,
          `act(observation: Partial<${given}>, options?: ActOptions): Partial<Action>;`,
        ]
      : [`act(observation: ${given}, options?: ActOptions): Action;`];
  const notes = [
    'The action for an observation.',
    ...(frames > 1 ? [`It takes a whole stack of ${frames} frames: see \`player\`.`] : []),
    ...(memory ? ["Each call is an episode's first step: to play one, use `player`."] : []),
  ];
  const whole = frames > 1 ? 'Stack' : 'Observation';
  const probabilitiesOf = (given: string): string =>
    `probabilities(observation: ${given}, options?: Pick<ActOptions, 'actionMask'>): number[];`;
  const extras = [
    probabilities &&
      `/** How likely each choice is, laid out as a mask is. */\nexport function ${probabilitiesOf(whole)}\n`,
    value &&
      `/** The critic's estimate of the discounted return. */\nexport function value(observation: ${whole}): number;\n`,
    gamma !== undefined && SEARCH,
  ];
  return `// The types of a policy exported by Finch ${packageVersion()}.

/** As the environment gives it in each step. */
export type Observation = ${each(({ frameSpace, observationSpace }) => valueType(frameSpace ?? observationSpace))};
${frames > 1 ? `/** The latest ${frames} observations, oldest first. */\nexport type Stack = ${each(({ observationSpace }) => valueType(observationSpace))};\n` : ''}export type Action = ${each(({ actionSpace }) => actionType(actionSpace))};
/** 1 or true for each legal choice. */
export type ActionMask = ${each(({ actionSpace }) => maskType(actionSpace), '?')};

export interface ActOptions {
  actionMask?: ActionMask | undefined;
  ${probabilities ? SAMPLING : NO_SAMPLING}
}

/** Plays episodes one observation at a time, and keeps any memory and frame stack. Call \`reset\` between them. */
export interface Player {
  ${[...signatures('Observation'), ...(probabilities ? [probabilitiesOf('Observation')] : [])].join('\n  ')}
  reset(): void;
}

/** ${notes.join(' ')} */
${signatures(whole)
  .map((signature) => `export function ${signature}`)
  .join('\n')}
export function player(): Player;
${extras.filter(Boolean).join('')}`;
}
