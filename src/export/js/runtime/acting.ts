// Copied into exported modules, a function at a time. So this file holds only functions, and imports only types.
// It accepts and refuses what src/env/flat.ts and src/agent/player.ts do.

/** A space that holds no others, with the array that its values go to. `choices` has a count for each element. */
export interface Leaf {
  shape: number[];
  choices?: number[];
  values: Float32Array;
}

export type Form = Leaf | { parts: [string, Form][]; isTuple: boolean };

export interface Seat {
  id?: string;
  observation: Form;
  /** One frame of a stack. */
  frame?: Form;
  /** In each of `groups`, one choice must be legal. */
  mask?: { values: Float32Array; groups: number[]; nests: boolean };
  present?: Float32Array;
  action: Float32Array;
  isNumber: boolean;
}

function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value);
}

function wrong(name: string, expected: string, value: unknown): Error {
  const got = isList(value) ? `an array of ${value.length}` : typeof value === 'string' ? JSON.stringify(value) : value;
  return new TypeError(
    `${name} must be ${expected}, got ${got && typeof got === 'object' ? 'an object' : String(got)}`,
  );
}

function listOf(value: unknown, length: number, name: string): ArrayLike<unknown> {
  if (isList(value) && value.length === length) return value;
  throw wrong(name, `an array of ${length} values`, value);
}

function recordOf(value: unknown, name: string, keys?: (string | undefined)[]): Record<string, unknown> {
  if (typeof value !== 'object' || value === null || isList(value)) throw wrong(name, 'an object', value);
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
      throw wrong(shape.length > 0 ? `${name}[${i}]` : name, expected, item);
    }
    values[i] = item;
  }
}

function writeValue(form: Form, value: unknown, name: string): void {
  if ('values' in form) writeLeaf(form, value, name);
  else {
    const { parts, isTuple } = form;
    const whole = isTuple ? listOf(value, parts.length, name) : recordOf(value, name);
    for (const [key, part] of parts)
      writeValue(part, Reflect.get(whole, key), isTuple ? `${name}[${key}]` : `${name}.${key}`);
  }
}

function arraysOf(form: Form): Float32Array[] {
  return 'values' in form ? [form.values] : form.parts.flatMap(([, part]) => arraysOf(part));
}

function writeMask({ mask }: Seat, given: unknown, name: string): void {
  if (given === undefined || given === null) {
    mask?.values.fill(1);
    return;
  }
  if (!mask) throw new TypeError(`${name} applies only to discrete actions`);
  const { values, groups, nests } = mask;
  const flat =
    nests && Array.isArray(given) && isList(given[0])
      ? given.flatMap((part, i) => Array.from(listOf(part, groups[i], `${name}[${i}]`)))
      : given;
  const items = listOf(flat, values.length, name);
  for (let i = 0; i < values.length; i++) {
    const item = items[i];
    if (item !== 0 && item !== 1 && typeof item !== 'boolean')
      throw wrong(`${name}[${i}]`, '0, 1, true or false', item);
    values[i] = Number(item);
  }
  let end = 0;
  for (const count of groups) {
    const first = values.indexOf(1, end);
    end += count;
    if (first < 0 || first >= end) throw new RangeError(`${name} leaves no legal action`);
  }
}

/** Checks and writes all that `act` is given. Returns whether each seat acts. */
function writeInputs(seats: Seat[], observation: unknown, options: unknown, asFrames: boolean): boolean[] {
  const { actionMask, deterministic = true } = recordOf(options ?? {}, 'options', ['actionMask', 'deterministic']);
  if (deterministic !== true)
    throw wrong('deterministic', 'true, since an exported policy does not sample', deterministic);
  const ids = seats.map(({ id }) => id);
  return seats.map((seat) => {
    const { id } = seat;
    const form = (asFrames && seat.frame) || seat.observation;
    if (id === undefined) {
      writeMask(seat, actionMask, 'actionMask');
      writeValue(form, observation, 'observation');
      return true;
    }
    writeMask(seat, recordOf(actionMask ?? {}, 'actionMask', ids)[id], `actionMask.${id}`);
    const own = recordOf(observation, 'observation', ids)[id];
    if (own === undefined) for (const array of arraysOf(form)) array.fill(0);
    else writeValue(form, own, `observation.${id}`);
    seat.present?.fill(Number(own !== undefined));
    return own !== undefined;
  });
}

function readAction({ action, isNumber }: Seat): number | number[] {
  const values: number[] = [];
  for (let i = 0; i < action.length; i++) {
    if (!Number.isFinite(action[i])) throw new RangeError(`The policy gave the action ${action[i]}`);
    values.push(action[i]);
  }
  return isNumber ? values[0] : values;
}

function readActions(seats: Seat[], acting: boolean[]): unknown {
  if (seats[0].id === undefined) return readAction(seats[0]);
  return Object.fromEntries(seats.filter((_, i) => acting[i]).map((seat) => [seat.id, readAction(seat)]));
}

/** `forward` reads the seats' arrays and `before`, and writes their actions and `after`. Players share them all. */
export function createPolicy(forward: () => void, seats: Seat[], before?: Float32Array, after?: Float32Array) {
  function act(observation: unknown, options?: unknown): unknown {
    const acting = writeInputs(seats, observation, options, false);
    before?.fill(0);
    forward();
    return readActions(seats, acting);
  }

  function player() {
    const memory = new Float32Array(before?.length ?? 0);
    const stacks = seats.flatMap(({ observation, frame }, seat) => {
      const wholes = arraysOf(observation);
      return (frame ? arraysOf(frame) : []).map((newest, i) => ({
        seat,
        newest,
        whole: wholes[i],
        own: wholes[i].slice(),
      }));
    });
    let acted: boolean[] | undefined;
    return {
      act(observation: unknown, options?: unknown): unknown {
        const acting = writeInputs(seats, observation, options, true);
        for (const { seat, newest, whole, own } of stacks) {
          // An episode's first observation fills the stack, as does that of an agent that joins.
          const fills = !acted || (acting[seat] && !acted[seat]);
          own.copyWithin(0, newest.length);
          for (let at = fills ? 0 : own.length - newest.length; at < own.length; at += newest.length)
            own.set(newest, at);
          whole.set(own);
        }
        acted = acting;
        before?.set(memory);
        forward();
        if (after) memory.set(after);
        return readActions(seats, acting);
      },
      reset(): void {
        acted = undefined;
        memory.fill(0);
      },
    };
  }

  return { act, player };
}
