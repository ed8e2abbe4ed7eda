// The JSON Schema that gives editors completion. A test keeps configs/schema.json equal to it.

import { TRAINER_ALGORITHMS } from '#algorithms/agent-trainer.js';
import { ALGORITHMS } from '#algorithms/built-in.js';
import { snakeCase } from '#cli/config/entry.js';
import { hyperparametersOf, schemaWith, trainerFileSchema } from '#cli/config/schema.js';
import { ENV_IDS } from '#envs/make-env.js';
import { TASK_NAMES } from '#envs/tasks/make-task.js';
import { type Hyperparameter, isNumeric } from '#src/agent/algorithm/hyperparameters.js';
import { z } from '#src/core/options.js';
import { trainerKeys } from '#src/training/spec/trainer-config.js';
import { describedGroups, trainerDescriptions } from './descriptions.js';

type Node = z.core.JSONSchema.BaseSchema;

/** YAML 1.2 takes `1_000` and `inf` for text. */
const NUMERAL = '^([+-]?\\d[\\d_]*(\\.\\d*)?|inf)$';

/** A hyperparameter of several algorithms gets the widest of their limits. */
function widest(a: Hyperparameter, b: Hyperparameter): Hyperparameter {
  const description = a.description.includes(b.description) ? a.description : `${a.description} Or: ${b.description}`;
  if (!isNumeric(a) || !isNumeric(b)) return { ...a, description };
  const either = (end: 'min' | 'max') =>
    a[end] === undefined || b[end] === undefined ? undefined : Math[end](a[end], b[end]);
  return {
    ...a,
    description,
    min: either('min'),
    max: either('max'),
    integer: a.integer && b.integer,
    static: a.static && b.static,
  };
}

/** Offers keys in snake case, and accepts them in camel case, empty, and as the short form of a section that names code. */
function forFiles(node: Node, pointer: string): Node {
  const { default: _default, required: _required, $schema: _schema, properties, ...rest } = node;
  const limits = Object.entries(rest).filter(([, value]) => typeof value !== 'number' || Math.abs(value) < 2 ** 52);
  const result: Record<string, unknown> = Object.fromEntries(limits);
  const isNumber = node.type === 'number' || node.type === 'integer';
  if (isNumber) result.pattern = NUMERAL;
  if (node.type && !node.enum) result.type = [node.type, ...(isNumber || properties?.module ? ['string'] : []), 'null'];
  if (node.items) result.items = itemsForFiles(node.items as Node, `${pointer}/items`);
  // A hyperparameter is a number or a schedule.
  if (node.anyOf?.some((each) => each.properties?.from))
    result.anyOf = node.anyOf.map((each, at) => forFiles(each, `${pointer}/anyOf/${at}`));
  if (!properties) return result;
  const at = (name: string): string => `${pointer}/properties/${snakeCase(name)}`;
  const fields = Object.entries(properties as Record<string, Node>);
  const aliases = fields
    .filter(([name]) => name !== snakeCase(name))
    .map(([name]) => [`^${name}$`, { $ref: at(name) }]);
  return {
    ...result,
    properties: Object.fromEntries(fields.map(([name, field]) => [snakeCase(name), forFiles(field, at(name))])),
    ...(aliases.length > 0 && { patternProperties: Object.fromEntries(aliases) }),
  };
}

/** A list's items, of which those that name code have a section's keys. */
function itemsForFiles(node: Node, pointer: string): Node {
  if (node.anyOf)
    return { ...node, anyOf: node.anyOf.map((each, at) => itemsForFiles(each, `${pointer}/anyOf/${at}`)) };
  return node.properties?.module ? { ...forFiles(node, pointer), type: 'object' } : node;
}

function convert(schema: z.ZodType): Node {
  return z.toJSONSchema(schema, { target: 'draft-7', io: 'input', unrepresentable: 'any' });
}

function nodeAt(root: Node, key: string): Node {
  return key.split('.').reduce((node, name) => (node.properties as Record<string, Node>)[name], root);
}

/** Gives a key its description, with the names of options in snake case, unless the key has one of its own. */
function describe(root: Node, key: string | undefined, description: string): void {
  if (key) nodeAt(root, key).description ??= description.replace(/`[^`]*`/g, snakeCase);
}

export async function jsonSchema(): Promise<Node> {
  const hyperparameters: Record<string, Hyperparameter> = {};
  for (const [name, entry] of ALGORITHMS.flatMap((algorithm) => Object.entries(hyperparametersOf(algorithm))))
    hyperparameters[name] = name in hyperparameters ? widest(hyperparameters[name], entry) : entry;
  const run = convert(schemaWith(hyperparameters));
  nodeAt(run, 'algorithm.name').examples = ALGORITHMS.map(({ name }) => name);
  nodeAt(run, 'environment.name').examples = [...ENV_IDS, ...TASK_NAMES];
  const trainer = convert(trainerKeys(TRAINER_ALGORITHMS));
  for (const { keys, description } of (await describedGroups()).flatMap(({ options }) => options)) {
    describe(run, keys.file, description);
    describe(trainer, keys.trainer, description);
  }
  for (const [key, description] of trainerDescriptions()) describe(trainer, key, description);
  const { runDir: _runDir, saveElite: _saveElite, elitePath: _elitePath, ...settings } = trainer.properties ?? {};
  trainer.properties = { ...settings, ...convert(trainerFileSchema).properties };
  for (const file of [run, trainer]) file.properties = { $schema: { type: 'string' }, ...file.properties };
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'A config for finch train',
    if: { anyOf: [{ required: ['agent_trainer'] }, { required: ['agentTrainer'] }] },
    // biome-ignore lint/suspicious/noThenProperty: a keyword of JSON Schema
    then: forFiles(trainer, '#/then'),
    else: forFiles(run, '#/else'),
  };
}
