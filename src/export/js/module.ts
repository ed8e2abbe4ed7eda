import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { leafShape } from '../../data/columns.js';
import type { LeafSpace, Space } from '../../env/spaces.js';
import { PACKAGE, packageVersion } from '../../storage/package.js';
import { type Node, topologicalOrder } from '../node.js';
import type { Policy, PolicyAction, PolicyAgent } from '../policy.js';
import type { Estimates } from './estimates.js';
import { ForwardPass } from './forward.js';

const RUNTIME = [
  'export/js/runtime/kernels',
  'export/js/runtime/acting',
  'agent/acting/sampling',
  'games/search-tree',
].map((name) => join(PACKAGE, 'src', `${name}.js`));

/** The source of the functions in `RUNTIME` that `code` calls, directly or not, without their comments. */
async function runtimeFor(code: string): Promise<string[]> {
  const texts = await Promise.all(RUNTIME.map((path) => readFile(path, 'utf8')));
  const functions = [...texts.join('\n').matchAll(/^(?:export )?(function\*? (\w+)\(.*?^\})/gms)];
  const needed = new Set<string>();
  const visit = (caller: string): void => {
    for (const [, text, name] of functions) {
      if (needed.has(text) || !new RegExp(`\\b${name}\\(`).test(caller)) continue;
      needed.add(text);
      visit(text);
    }
  };
  visit(code);
  return [...needed].map((text) => text.replace(/^ *\/\/.*\r?\n/gm, '').replaceAll('    ', '  '));
}

/** A string literal. It is ASCII and has no `<`, so it is also safe in a page's script element, in any encoding. */
export function literal(text: string): string {
  return JSON.stringify(text).replace(/[^ -~]|</g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/**
 * How many choices each element has. A mask has an entry for each choice, except that a MultiBinary element has one
 * entry.
 */
function choicesOf(space: Space): readonly number[] | undefined {
  if (space.kind === 'MultiBinary') return new Array<number>(space.n).fill(2);
  return space.kind === 'Discrete' ? [space.n] : space.kind === 'MultiDiscrete' ? space.nvec : undefined;
}

/** The code of a `Nested` of runtime/acting.ts. `leafCode` is called for each leaf in order. */
function nestedCode(space: Space, leafCode: (leaf: LeafSpace) => string): string {
  if (space.kind !== 'Dict' && space.kind !== 'Tuple') return leafCode(space);
  const parts = Object.entries(space.spaces).map(([key, part]) => `[${literal(key)}, ${nestedCode(part, leafCode)}]`);
  return `{ parts: [${parts.join(', ')}], isTuple: ${space.kind === 'Tuple'} }`;
}

/** The code of a `SpaceSpec` of runtime/acting.ts. `arrayOf` is called for each leaf in order. */
function spaceSpecCode(space: Space, arrayOf: (leaf: LeafSpace) => string): string {
  return nestedCode(space, (leaf) => {
    const choices = choicesOf(leaf);
    return `{ shape: [${leafShape(leaf)}], ${choices ? `choices: [${choices}], ` : ''}values: ${arrayOf(leaf)} }`;
  });
}

/** The code of an `ActionLeaf` of runtime/acting.ts. */
function actionLeafCode({ space, node, mask }: PolicyAction, forward: ForwardPass): string {
  const groups = space.kind === 'MultiBinary' ? [] : choicesOf(space);
  const maskCode = mask
    ? `, mask: { values: ${forward.arrayOf(mask)}, groups: [${groups}], mayNest: ${space.kind === 'MultiDiscrete'} }`
    : '';
  return `{ values: ${forward.arrayOf(node)}, isNumber: ${space.kind === 'Discrete'}${maskCode} }`;
}

/** The code of an `AgentSpec` of runtime/acting.ts. */
function agentSpecCode(agent: PolicyAgent, forward: ForwardPass): string {
  const { id, observationSpace, actionSpace, frameSpace, present } = agent;
  const leaves = agent.observations.map((node) => forward.arrayOf(node));
  const actions = agent.actions.map((action) => actionLeafCode(action, forward));
  const fields = {
    id: id && literal(id),
    observation: spaceSpecCode(observationSpace, () => leaves.shift() as string),
    frame: frameSpace && spaceSpecCode(frameSpace, ({ size }) => `new Float32Array(${size})`),
    present: present && forward.arrayOf(present),
    action: nestedCode(actionSpace, () => actions.shift() as string),
  };
  const lines = Object.entries(fields).flatMap(([key, value]) => (value ? `    ${key}: ${value},\n` : []));
  return `  {\n${lines.join('')}  },\n`;
}

export async function moduleOf({ agents, memory, nodes }: Policy, estimates: Estimates): Promise<string> {
  const { probabilities, value, gamma } = estimates;
  const forward = new ForwardPass();
  const bodyOf = (own: readonly Node[]): string => {
    for (const node of own) forward.add(node);
    const statements = forward.statements.splice(0);
    return statements.map((statement) => `  ${statement}\n`).join('');
  };
  const estimator = (name: string, node: Node | undefined): string[] =>
    node ? [`function ${name}() {\n${bodyOf(topologicalOrder([node]))}  return ${forward.arrayOf(node)};\n}`] : [];
  const passes = [
    `function forward() {\n${bodyOf(nodes)}}`,
    ...estimator('forwardProbabilities', probabilities),
    ...estimator('forwardValue', value),
  ];
  const agentSpecs = `[\n${agents.map((agent) => agentSpecCode(agent, forward)).join('')}]`;
  const extras = [
    memory && `before: ${forward.arrayOf(memory.before)}, after: ${forward.arrayOf(memory.after)}`,
    probabilities && 'sampler: createSampler(agents[0].action, forwardProbabilities)',
  ].filter(Boolean);
  const members = {
    value: value && 'createCritic(agents, forwardValue)',
    searchPlayer:
      gamma !== undefined &&
      `(options) => createSearch(createEvaluator(agents[0], forwardProbabilities, forwardValue, ${gamma}), options)`,
  };
  const code = [
    ...passes,
    `const agents = ${agentSpecs};`,
    [
      `export const { act, player${probabilities ? ', probabilities' : ''} } = createPolicy(forward, agents, { ${extras.join(', ')} });`,
      ...Object.entries(members).flatMap(([name, own]) => (own ? `export const ${name} = ${own};` : [])),
    ].join('\n'),
  ];
  const weights = Buffer.concat(forward.weights);
  const parts = [
    `// A policy exported by Finch ${packageVersion()}. It has no dependencies, and its types are in the file beside it.`,
    ...(await runtimeFor(`decode() ${code.join(' ')}`)),
    `const weights = decode("${weights.toString('base64')}", ${weights.length / 4});`,
    forward.declarations.join('\n'),
    ...code,
  ];
  return `${parts.join('\n\n')}\n`;
}
