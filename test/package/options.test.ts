import { join } from 'node:path';
import { expect, it } from 'vitest';
import { describedGroups } from '../../scripts/options/descriptions.js';
import { jsonSchema } from '../../scripts/options/json-schema.js';
import { optionsPage } from '../../scripts/options/reference.js';
import { ROOT } from '../support/helpers.js';

it('configs/schema.json is made from the options as they are', async () =>
  expect(`${JSON.stringify(await jsonSchema(), null, 2)}\n`).toMatchFileSnapshot(join(ROOT, 'configs/schema.json')));

it('docs/options.md is made from the options as they are', async () =>
  expect(await optionsPage()).toMatchFileSnapshot(join(ROOT, 'docs/options.md')));

it("an option's description states the default that its schema has", async () => {
  const options = (await describedGroups()).flatMap((group) => group.options);
  const defaults = options.map(({ schema, description }) => [schema.safeParse(undefined).data, description]);
  const stated = defaults.filter(([value]) => value !== undefined && !Array.isArray(value));
  expect(stated.length).toBeGreaterThan(5);
  for (const [value, description] of stated) expect(description).toMatch(new RegExp(`Default (\`')?${value}\\b`));
});
