import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT, runNode, userProject } from '../support/helpers.js';

const PROGRAM = `
import { evaluate, evaluateLlm, GRPO, loadAgent, PPO, trainOnPolicy } from 'finch-rl';
import type { Agent, Algorithm, Info, LanguageModel, LlmAgent, Member, ReasoningGym, VectorEnv } from 'finch-rl';

interface MyHp { lr: number }
declare const path: string, env: VectorEnv, gym: ReasoningGym, model: LanguageModel, algorithm: Algorithm<MyHp>;

/** Compiles only if the value's type is exactly T. */
declare function exactly<T>(): <U>(value: U, ...same: (<V>() => V extends T ? 1 : 2) extends <V>() => V extends U ? 1 : 2 ? [] : [never]) => void;

// The type comes from the arguments.
const plain = await loadAgent(path);
exactly<Agent>()(plain);
// @ts-expect-error
exactly<LlmAgent>()(plain);
exactly<Agent<MyHp>>()(await loadAgent(path, { algorithm }));
exactly<LlmAgent>()(await loadAgent(path, { model }));
exactly<number>()((await loadAgent(path, { algorithm: PPO })).hp.clipCoef);
exactly<number>()((await loadAgent(path, { algorithm: GRPO })).hp.groupSize);

// The type is given.
exactly<Agent>()(await loadAgent<Agent>(path));
exactly<Agent<MyHp>>()(await loadAgent<MyHp>(path));
exactly<Agent<MyHp>>()(await loadAgent<MyHp>(path, { algorithm }));
exactly<Agent<MyHp>>()(await loadAgent<MyHp>(path, { algorithm: { module: path } }));
exactly<LlmAgent>()(await loadAgent<LlmAgent>(path));
exactly<LlmAgent<MyHp>>()(await loadAgent<LlmAgent<MyHp>>(path, { algorithm: { module: path } }));
exactly<LlmAgent<MyHp>>()(await loadAgent<MyHp>(path, { model }));

// The type comes from what the caller expects.
export const load = (path: string): Promise<Agent> => loadAgent(path);
export const loadAdapter = (path: string): Promise<LlmAgent> => loadAgent(path);
export const loadWith = <Hp,>(algorithm: Algorithm<Hp>): Promise<Agent<Hp>> => loadAgent(path, { algorithm });
export const typed: Agent<MyHp> = await loadAgent(path);
export const optional: Agent | undefined = await loadAgent(path);
export const either: Agent | LlmAgent = await loadAgent(path);
export const member: Member<MyHp> = await loadAgent(path);
await evaluate(await loadAgent(path), env);
await evaluateLlm(await loadAgent(path), gym);
await trainOnPolicy({ env, pop: [await loadAgent(path)] });
// @ts-expect-error
export const wrong: LlmAgent = await loadAgent(path, { algorithm: PPO });

// Mixed actions have the caller's type and masks by part, and a plain mask can still be read.
interface Move { steer: number[]; gear: number }
interface Masks { gear: boolean[] }
declare const masks: Masks;
export const infos: Info[] = [{ actionMask: masks }, { actionMask: [[1, 0], null] }];
exactly<Move>()(plain.act<Move>([0], { actionMask: masks }));
exactly<[number, number[]]>()(plain.player().act<[number, number[]]>([0]));
export const last = ({ actionMask = [] }: Info): unknown => actionMask[actionMask.length - 1];

// Both classes are members, and show no state.
export const members: Member<MyHp>[] = [typed, await loadAgent<MyHp>(path, { model }), member.clone()];
// @ts-expect-error
member.state;
`;

it('loadAgent gives the type of agent that its arguments, its type argument or its caller names', async () => {
  const cwd = userProject({ 'main.mts': PROGRAM });
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  const flags = '--noEmit --strict --skipLibCheck --module nodenext --target es2022 main.mts';
  expect(await runNode([tsc, ...flags.split(' ')], { cwd })).toMatchObject({ stdout: '', status: 0 });
});

it("the API listing shows nothing of a member's internal state", () => {
  const listing = readFileSync(join(ROOT, 'docs/api.txt'), 'utf8');
  expect(listing).toContain('abstract class Member<Hp = Hyperparameters,');
  expect(listing).not.toMatch(/\b(Base|Member|Llm|Network|Adapter|Replay)State\b/);
});
