import { markBuiltIn } from '../../src/core/built-in.js';
import { codeSchema, loadFunction, type ModuleRef, resolveRef } from '../../src/core/modules.js';
import { callback, parseOptions, z } from '../../src/core/options.js';
import { messageOf, suggest } from '../../src/core/text.js';
import type { Row } from '../../src/data/text/dataset.js';
import type { RewardFunction } from '../../src/llm/gyms/weighted-rewards.js';
import { parseToolCalls, type ToolCall } from '../../src/llm/model/tool-calls.js';
import { TextEnv, type ToolAction } from '../../src/llm/rollouts/agents.js';
import type { TextStep } from '../../src/llm/rollouts/contracts.js';
import { gsm8kReward } from '../tasks/gsm8k.js';
import { calculator } from './calculator.js';
import type { Tool } from './tool.js';

export type { Tool };

const toolSchema = z.object({
  name: z.string().min(1),
  description: z.string(),
  parameters: z.looseObject({}),
  run: callback(),
});
const schema = z.strictObject({
  tools: z.array(toolSchema).optional(),
  rewardFn: codeSchema<RewardFunction>().optional(),
});

/** Asks the row's `question`, and runs the tools that the model calls. A turn with no call is the final answer. */
export class ToolEnv extends TextEnv<
  Row,
  { tools?: readonly Tool[]; rewardFn?: RewardFunction | ModuleRef },
  ToolAction | string
> {
  private readonly tools: Map<string, { tool: Tool; schema: z.ZodType }>;

  constructor(task: Row, args: ToolEnv['args'] = {}) {
    super(task, args);
    parseOptions(new.target.name, new.target === ToolEnv ? schema : schema.loose(), args);
    const { tools = [calculator] } = args;
    this.tools = new Map(tools.map((tool) => [tool.name, { tool, schema: z.fromJSONSchema(tool.parameters) }]));
    if (this.tools.size < tools.length) throw new TypeError(`${new.target.name}: two tools have the same name`);
  }

  override async reset(options: { seed: number }): Promise<{ observation: unknown; info: Record<string, unknown> }> {
    const tools = [...this.tools.values()].map(({ tool: { name, description, parameters } }) => ({
      type: 'function',
      function: { name, description, parameters },
    }));
    return { ...(await super.reset(options)), info: { tools } };
  }

  async step(action: ToolAction | string): Promise<TextStep> {
    const { text, calls } = typeof action === 'string' ? { text: action, calls: parseToolCalls(action) } : action;
    if (calls.length === 0) {
      const { rewardFn: given = gsm8kReward } = this.args;
      const rewardFn = typeof given === 'function' ? given : await loadFunction(resolveRef('ToolEnv: rewardFn', given));
      return {
        reward: await (rewardFn as RewardFunction)(
          text,
          this.task.answer as string,
          this.task.question as string,
          this.task,
        ),
        done: true,
      };
    }
    const observation = [];
    for (const call of calls) {
      const content = await this.answer(call).catch((error: unknown) => `Error: ${messageOf(error)}`);
      observation.push({ role: 'tool', content, ...('name' in call && { name: call.name }) });
    }
    return { observation };
  }

  private async answer(call: ToolCall): Promise<string> {
    if ('error' in call) throw new Error(call.error);
    const found = this.tools.get(call.name);
    if (!found) throw new Error(`there is no such tool. ${suggest(call.name, [...this.tools.keys()])}`);
    const args = parseOptions(call.name, found.schema, call.arguments) as Record<string, unknown>;
    const result = await found.tool.run(args);
    return typeof result === 'string' ? result : JSON.stringify(result ?? null);
  }
}

markBuiltIn(import.meta.url, { ToolEnv });
