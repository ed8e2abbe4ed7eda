import { expect, it, vi } from 'vitest';
import { Binder, BoundedCache, tf } from '#src/engine/index.js';

/** Adds the weights that `indices` picks to a running total, and outputs the new total. */
function accumulate(operands) {
  const picked = tf.gather(operands.weights('table', [3]), operands.input('indices', [2], 'int32'));
  const total = tf.add(operands.state('total', [2]), picked);
  operands.update('total', total);
  return { total };
}

const table = Float32Array.of(1, 10, 100);
const onlyTable = (name) => (name === 'table' ? table : undefined);

it('allocates the inputs and states that are not supplied, for each binding apart', () => {
  const binder = new Binder(new BoundedCache(2));
  const [first, second] = [0, 1].map(() => binder.bind('key', accumulate, onlyTable));
  expect(first.inputs).toEqual({ indices: new Int32Array(2), total: new Float32Array(2) });
  first.inputs.indices.set([1, 2]);
  first.run();
  first.run();
  second.run();
  expect([...first.outputs.total, ...second.outputs.total]).toEqual([20, 200, 1, 1]);
});

it('updates a supplied state in place, and never makes up weights', () => {
  const binder = new Binder(new BoundedCache(2));
  const arrays = { table, total: Float32Array.of(5, 6) };
  binder.bind('key', accumulate, (name) => arrays[name]).run();
  expect([...arrays.total]).toEqual([6, 7]);
  expect(() => binder.bind('key', accumulate, () => undefined)).toThrow('No array is bound to the weights "table"');
});

it('compiles once for each key, among the binders that share a cache', () => {
  const cache = new BoundedCache(2);
  const [first, second, other] = ['a', 'a', 'b'].map((key) => new Binder(cache).bind(key, accumulate, onlyTable));
  expect(second.program).toBe(first.program);
  expect(other.program).not.toBe(first.program);
});

it('on the CPU calls back at once, and has nothing to wait for', () => {
  const binder = new Binder(new BoundedCache(1));
  const callback = vi.fn();
  binder.device.onSync(callback);
  expect(callback).toHaveBeenCalledOnce();
  expect(binder.device.sync()).toBeUndefined();
});
