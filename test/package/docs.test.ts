import { expect, it } from 'vitest';
import { runNode, userProject } from '../support/helpers.js';

const check = (...folder) => runNode(['scripts/check-docs.mjs', ...folder]);

it('the code in the README and the docs type-checks, and their links lead somewhere', async () => {
  expect(await check()).toMatchObject({ stderr: '', status: 0 });
});

// Each line that must be reported says WRONG, or is followed by one that says ABOVE.
const PAGES = {
  'README.md': `# Title
[fine](docs/deep/code.md#a-heading-2), [fine](#title), [outside](https://example.com/no), \`[code](no.md)\`
[WRONG](docs/none.md)
[WRONG](docs/deep/code.md#only-a-comment)
[WRONG](#none)
<img alt="WRONG" src="none.png">
[WRONG]: docs/none.md
`,
  'docs/deep/code.md': `## A \`heading\`, 2
[fine](../../README.md)
~~~sh
# Only a comment
~~~
<!-- context
declare const env: import('finch-rl').VectorEnv;
-->
~~~ts
import { createPopulation, PPO } from 'finch-rl';
createPopulation(PPO, { env });
createPopulation(PPO, { env, size: 'WRONG' });
~~~
- The context and the imports end with their block.

  \`\`\`typescript
  console.log(env); // WRONG
  const loose = (WRONG) => 1;
  \`\`\`

<!-- file policy.d.ts
export function act(x: number): number;
-->
~~~ts helper.ts
export const two = 2;
~~~
> ~~~ts
> import { two } from './helper.js';
> import { act } from './policy.js';
> act(two).WRONG;
> ~~~

~~~js
import { makeEnv } from 'finch-rl';
const make = (id) => makeEnv(id, { WRONG: 1 });
~~~
`,
  'docs/skipped.md': `~~~tsx
ABOVE
~~~
~~~
ABOVE
~~~
~~~ts skip
ABOVE
~~~
~~~ts
// @ts-nocheck WRONG
~~~

    const indented = 'WRONG';

<pre>WRONG</pre>

~~~ts
ABOVE, which is never closed
`,
};

it('the check reports each mistake, and each block that it would miss, at its line', async () => {
  const expected = Object.entries(PAGES).flatMap(([path, text]) =>
    text
      .split('\n')
      .flatMap((line, index) => (/WRONG|ABOVE/.test(line) ? `${path}:${index + Number(/WRONG/.test(line))}` : [])),
  );
  const { stderr, status } = await check(userProject(PAGES));
  expect(stderr.match(/^\S+?:\d+/gm)?.sort(), stderr).toEqual(expected.sort());
  expect(status).toBe(1);
});
