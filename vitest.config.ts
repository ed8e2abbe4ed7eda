import { defineConfig } from 'vitest/config';

// Tests run the built package as Node loads it, because worker threads load it that way too.
const common = {
  server: { deps: { external: [/\/dist\//, /\/test\/modules\//] } },
  setupFiles: ['test/support/matchers.ts'],
};

export default defineConfig({
  test: {
    // The default leaves a core idle, which on two cores is half of them.
    maxWorkers: '100%',
    projects: [
      {
        test: {
          ...common,
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/interop/**', 'test/slow/**'],
          testTimeout: 90_000,
        },
      },
      {
        test: {
          ...common,
          name: 'interop',
          include: ['test/interop/**/*.test.ts'],
          testTimeout: 600_000,
          hookTimeout: 900_000,
        },
      },
      { test: { ...common, name: 'slow', include: ['test/slow/**/*.test.ts'], testTimeout: 3_600_000 } },
    ],
  },
});
