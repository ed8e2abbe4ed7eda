// The declaration file of an exported module.

import type { Space } from '../../env/spaces.js';
import { packageVersion } from '../../storage/package.js';
import type { Policy, PolicyAgent } from '../policy.js';
import { literal } from './module.js';

const FLAGS = 'ArrayLike<number | boolean>';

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

function maskType({ actionSpace: { kind } }: PolicyAgent): string {
  if (kind === 'Box') return 'undefined';
  return kind === 'MultiDiscrete' ? `${FLAGS} | readonly ${FLAGS}[]` : FLAGS;
}

export function typesOf({ agents, frames, memory }: Policy): string {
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
  return `// The types of a policy exported by Finch ${packageVersion()}.

/** As the environment gives it in each step. */
export type Observation = ${each(({ frameSpace, observationSpace }) => valueType(frameSpace ?? observationSpace))};
${frames > 1 ? `/** The latest ${frames} observations, oldest first. */\nexport type Stack = ${each(({ observationSpace }) => valueType(observationSpace))};\n` : ''}export type Action = ${each(({ actionSpace }) => (actionSpace.kind === 'Discrete' ? 'number' : 'number[]'))};
/** 1 or true for each legal choice. */
export type ActionMask = ${each(maskType, '?')};

export interface ActOptions {
  actionMask?: ActionMask | undefined;
  /** An exported policy does not sample. */
  deterministic?: true | undefined;
}

/** Plays episodes one observation at a time, and keeps any memory and frame stack. Call \`reset\` between them. */
export interface Player {
  ${signatures('Observation').join('\n  ')}
  reset(): void;
}

/** ${notes.join(' ')} */
${signatures(frames > 1 ? 'Stack' : 'Observation')
  .map((signature) => `export function ${signature}`)
  .join('\n')}
export function player(): Player;
`;
}
