// Functions of this file are copied one by one into exported modules, so it holds only functions and imports only
// others that are copied. It accepts and refuses the same inputs as `Agent.act` and a player do.
import { sampleChoices } from '../../../agent/acting/sampling.js';
import type { Evaluator } from '../../../games/search-tree.js';

/**
 * A space that is not a Dict or Tuple, with the array that its values are written to. `choices` has a count for each
 * element.
 */
interface Leaf {
  shape: number[];
  choices?: number[];
  values: Float32Array;
}

/** A leaf, or a Dict or Tuple of further parts. */
export type Nested<T> = T | { parts: [string, Nested<T>][]; isTuple: boolean };
export type SpaceSpec = Nested<Leaf>;

/** An action that is not a Dict or Tuple, with the array that the policy writes it to. */
export interface ActionLeaf {
  values: Float32Array;
  isNumber: boolean;
  /**
   * `groups` are the sizes of the mask's groups, each of which needs a legal choice. With `mayNest`, a mask may be a
   * list of groups.
   */
  mask?: { values: Float32Array; groups: number[]; mayNest: boolean };
}

export interface AgentSpec {
  id?: string;
  observation: SpaceSpec;
  /** The space of one frame, if observations are frame stacks. */
  frame?: SpaceSpec;
  present?: Float32Array;
  action: Nested<ActionLeaf>;
}

function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value);
}

function invalid(name: string, expected: string, value: unknown): Error {
  const got = isList(value) ? `an array of ${value.length}` : typeof value === 'string' ? JSON.stringify(value) : value;
  return new TypeError(
    `${name} must be ${expected}, got ${got && typeof got === 'object' ? 'an object' : String(got)}`,
  );
}

function listOf(value: unknown, length: number, name: string): ArrayLike<unknown> {
  if (isList(value) && value.length === length) return value;
  throw invalid(name, `an array of ${length} values`, value);
}

function recordOf(value: unknown, name: string, keys?: (string | undefined)[]): Record<string, unknown> {
  if (typeof value !== 'object' || value === null || isList(value)) throw invalid(name, 'an object', value);
  for (const key in value) {
    if (keys && !keys.includes(key))
      throw new TypeError(`${name} has the unknown key "${key}". Known: ${keys.join(', ')}`);
  }
  return value as Record<string, unknown>;
}

function unnest(value: unknown, shape: number[], name: string): unknown[] {
  if (shape.length === 0) return [value];
  return Array.from(listOf(value, shape[0], name)).flatMap((item, i) => unnest(item, shape.slice(1), `${name}[${i}]`));
}

function writeLeaf({ shape, choices, values }: Leaf, value: unknown, name: string): void {
  const isNested =
    shape.length === 0 ? choices || !isList(value) : shape.length > 1 && Array.isArray(value) && isList(value[0]);
  const items = isNested ? unnest(value, shape, name) : listOf(value, values.length, name);
  for (let i = 0; i < values.length; i++) {
    const item = choices && shape.length > 0 && typeof items[i] === 'boolean' ? Number(items[i]) : items[i];
    if (
      typeof item !== 'number' ||
      !(choices ? Number.isInteger(item) && item >= 0 && item < choices[i] : Number.isFinite(Math.fround(item)))
    ) {
      const expected = choices ? `a whole number from 0 to ${choices[i] - 1}` : 'a finite float32 number';
      throw invalid(shape.length > 0 ? `${name}[${i}]` : name, expected, item);
    }
    values[i] = item;
  }
}

function writeValue(space: SpaceSpec, value: unknown, name: string): void {
  if ('values' in space) writeLeaf(space, value, name);
  else {
    const { parts, isTuple } = space;
    const container = isTuple ? listOf(value, parts.length, name) : recordOf(value, name);
    for (const [key, part] of parts)
      writeValue(part, Reflect.get(container, key), isTuple ? `${name}[${key}]` : `${name}.${key}`);
  }
}

function arraysOf(space: SpaceSpec): Float32Array[] {
  return 'values' in space ? [space.values] : space.parts.flatMap(([, part]) => arraysOf(part));
}

function writeMask(action: Nested<ActionLeaf>, given: unknown, name: string): void {
  if ('values' in action) writeLeafMask(action, given, name);
  else {
    const { parts, isTuple } = action;
    const keys = parts.map(([key]) => key);
    const masks = isTuple
      ? listOf(given ?? keys.map(() => null), keys.length, name)
      : recordOf(given ?? {}, name, keys);
    for (const [key, part] of parts)
      writeMask(part, Reflect.get(masks, key), isTuple ? `${name}[${key}]` : `${name}.${key}`);
  }
}

function writeLeafMask({ mask }: ActionLeaf, given: unknown, name: string): void {
  if (given === undefined || given === null) {
    mask?.values.fill(1);
    return;
  }
  if (!mask) throw new TypeError(`${name} applies only to discrete actions`);
  const { values, groups, mayNest } = mask;
  const flat =
    mayNest && Array.isArray(given) && isList(given[0])
      ? given.flatMap((part, i) => Array.from(listOf(part, groups[i], `${name}[${i}]`)))
      : given;
  const items = listOf(flat, values.length, name);
  for (let i = 0; i < values.length; i++) {
    const item = items[i];
    if (item !== 0 && item !== 1 && typeof item !== 'boolean')
      throw invalid(`${name}[${i}]`, '0, 1, true or false', item);
    values[i] = Number(item);
  }
  let end = 0;
  for (const count of groups) {
    const first = values.indexOf(1, end);
    end += count;
    if (first < 0 || first >= end) throw new RangeError(`${name} leaves no legal action`);
  }
}

/** Validates the options of `act`. The result has a seed if, and only if, the action is to be sampled. */
function readOptions(options: unknown, canSample: boolean): { actionMask: unknown; seed?: number } {
  const known = ['actionMask', 'deterministic', 'seed'];
  const { actionMask, deterministic = true, seed } = recordOf(options ?? {}, 'options', known);
  if (deterministic === true) {
    if (seed !== undefined) throw new TypeError('seed applies only with deterministic: false');
    return { actionMask };
  }
  if (deterministic !== false || !canSample)
    throw invalid('deterministic', canSample ? 'a boolean' : 'true, since this policy does not sample', deterministic);
  if (seed !== undefined && !Number.isSafeInteger(seed)) throw invalid('seed', 'a whole number', seed);
  return { actionMask, seed: (seed as number | undefined) ?? Math.floor(Math.random() * 2 ** 53) };
}

/** Validates an observation and a mask, and writes them to the input arrays. Returns, for each agent, whether it acts. */
function writeInputs(agents: AgentSpec[], observation: unknown, actionMask: unknown, asFrames: boolean): boolean[] {
  const ids = agents.map(({ id }) => id);
  return agents.map((agent) => {
    const { id } = agent;
    const space = (asFrames && agent.frame) || agent.observation;
    if (id === undefined) {
      writeMask(agent.action, actionMask, 'actionMask');
      writeValue(space, observation, 'observation');
      return true;
    }
    writeMask(agent.action, recordOf(actionMask ?? {}, 'actionMask', ids)[id], `actionMask.${id}`);
    const given = recordOf(observation, 'observation', ids)[id];
    if (given === undefined) for (const array of arraysOf(space)) array.fill(0);
    else writeValue(space, given, `observation.${id}`);
    agent.present?.fill(Number(given !== undefined));
    return given !== undefined;
  });
}

function readAction(action: Nested<ActionLeaf>): unknown {
  if ('parts' in action) {
    const entries = action.parts.map(([key, part]) => [key, readAction(part)]);
    return action.isTuple ? entries.map(([, value]) => value) : Object.fromEntries(entries);
  }
  const values: number[] = [];
  for (const value of action.values) {
    if (!Number.isFinite(value)) throw new RangeError(`The policy gave the action ${value}`);
    values.push(value);
  }
  return action.isNumber ? values[0] : values;
}

function readActions(agents: AgentSpec[], acting: boolean[]): unknown {
  if (agents[0].id === undefined) return readAction(agents[0].action);
  return Object.fromEntries(agents.filter((_, i) => acting[i]).map((agent) => [agent.id, readAction(agent.action)]));
}

/** `forward` reads the agent's input arrays, and returns the probabilities. */
export function createSampler({ mask, isNumber }: ActionLeaf, forward: () => Float32Array) {
  function probabilities(): number[] {
    const values = Array.from(forward());
    if (!values.every(Number.isFinite)) throw new RangeError('The policy gave probabilities that are not finite');
    return values;
  }

  function sample(seed: number): number | number[] {
    const choices = sampleChoices(probabilities(), mask?.groups ?? [], seed);
    return isNumber ? choices[0] : choices;
  }

  return { probabilities, sample };
}

export function createCritic(agents: AgentSpec[], forward: () => Float32Array): (observation: unknown) => number {
  return (observation) => {
    writeInputs(agents, observation, undefined, false);
    return forward()[0];
  };
}

export function createEvaluator(
  agent: AgentSpec,
  probabilities: () => Float32Array,
  value: () => Float32Array,
  gamma: number,
): Evaluator {
  return {
    gamma,
    priors(observation, actionMask) {
      writeMask(agent.action, actionMask, 'searchPlayer: info.actionMask');
      writeValue(agent.observation, observation, 'searchPlayer: observation');
      return probabilities();
    },
    value(observation) {
      writeValue(agent.observation, observation, 'searchPlayer: observation');
      return value()[0];
    },
  };
}

interface Extras {
  before?: Float32Array;
  after?: Float32Array;
  sampler?: ReturnType<typeof createSampler>;
}

/**
 * `forward` reads the agents' input arrays and the memory `before`, and writes their actions and the memory `after`.
 * All players share these arrays.
 */
export function createPolicy(forward: () => void, agents: AgentSpec[], { before, after, sampler }: Extras) {
  // `load` writes the inputs and returns who acts. `keep` is called once an action has been chosen from them.
  function methods(load: (observation: unknown, mask: unknown) => boolean[], keep?: (acting: boolean[]) => void) {
    function act(observation: unknown, options?: unknown): unknown {
      const { actionMask, seed } = readOptions(options, Boolean(sampler));
      const acting = load(observation, actionMask);
      if (seed === undefined || (keep && after)) forward();
      const action = seed === undefined ? readActions(agents, acting) : sampler?.sample(seed);
      keep?.(acting);
      return action;
    }

    function probabilities(observation: unknown, options?: unknown): number[] | undefined {
      load(observation, recordOf(options ?? {}, 'options', ['actionMask']).actionMask);
      return sampler?.probabilities();
    }

    return sampler ? { act, probabilities } : { act };
  }

  function player() {
    const memory = new Float32Array(before?.length ?? 0);
    const stacks = agents.flatMap(({ observation, frame }, index) => {
      const inputs = arraysOf(observation);
      return (frame ? arraysOf(frame) : []).map((newest, i) => ({
        index,
        newest,
        input: inputs[i],
        stack: inputs[i].slice(),
      }));
    });
    let acted: boolean[] | undefined;

    function load(observation: unknown, actionMask: unknown): boolean[] {
      const acting = writeInputs(agents, observation, actionMask, true);
      for (const { index, newest, input, stack } of stacks) {
        // An episode's first observation fills the stack, as does that of an agent that joins.
        const isFirst = !acted || (acting[index] && !acted[index]);
        input.set(stack.subarray(newest.length));
        for (let at = isFirst ? 0 : stack.length - newest.length; at < stack.length; at += newest.length)
          input.set(newest, at);
      }
      before?.set(memory);
      return acting;
    }

    function keep(acting: boolean[]): void {
      for (const { input, stack } of stacks) stack.set(input);
      if (after) memory.set(after);
      acted = acting;
    }

    function reset(): void {
      acted = undefined;
      memory.fill(0);
    }

    return { ...methods(load, keep), reset };
  }

  function loadFirstStep(observation: unknown, actionMask: unknown): boolean[] {
    before?.fill(0);
    return writeInputs(agents, observation, actionMask, false);
  }

  return { ...methods(loadFirstStep), player };
}
