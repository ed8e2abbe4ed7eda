import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import 'finch-rl';
import { expect, it } from 'vitest';
import { stream } from '#src/core/random.js';
import { loadTokenizer } from '#src/llm/model/tokenizer.js';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { scratch } from '../support/helpers.js';

const PIECES = [
  ...['', 'Hello, world!', ' leading', 'trailing ', 'the cat', 'constructor', '12 + 345', 'f(x) {\n\treturn y;\r\n}'],
  ...[
    ' ',
    '    ',
    '\n',
    '\n\n',
    '\t',
    '\u00a0',
    '\u3000',
    '▁',
    'naïve',
    '你好',
    '👩‍👧',
    '<s>',
    '</s>',
    '<|end|>',
    '<|e',
  ],
];
const random = stream(1, 'sentencepiece');
const joined = () => Array.from({ length: 2 + random.integer(5) }, () => random.pick(PIECES)).join('');
const texts = [...PIECES, ...Array.from({ length: 500 }, joined)];

it("gives the ids and text of the Rust library, with the steps of Gemma 3's, Mistral's and Phi-3's tokenizers", async () => {
  const root = scratch();
  const script = fileURLToPath(new URL('python/sentencepiece_reference.py', import.meta.url));
  const answers = JSON.parse(execFileSync(pythonEnv('test'), [script, root], { input: JSON.stringify(texts) }));
  for (const family of ['gemma3', 'mistral', 'phi3']) {
    const tokenizer = await loadTokenizer(join(root, family));
    for (const [i, text] of texts.entries()) {
      const ids = tokenizer.encode(text, { addSpecialTokens: true });
      expect({ ids, text: tokenizer.decode(ids) }, `${family}: ${JSON.stringify(text)}`).toEqual(answers[family][i]);
    }
  }
});
