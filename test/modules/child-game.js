// The process behind `ChildGame`. It is killed at its `crashAt`-th step. With `once`, only until that file exists.
import { existsSync, writeFileSync } from 'node:fs';

const { crashAt, once } = JSON.parse(process.argv[2]);
let [steps, time, position] = [0, 0, 0];

process.on('message', ({ seed, action }) => {
  if (seed !== undefined) {
    [time, position] = [0, Math.sin(seed)];
    return process.send({ observation: [position] });
  }
  if (++steps === crashAt && !(once && existsSync(once))) {
    if (once) writeFileSync(once, '');
    process.kill(process.pid, 'SIGKILL');
  }
  const reward = Number(action === Number(position > 0));
  position = Math.sin(100 * position);
  process.send({ observation: [position], reward, terminated: ++time === 4, truncated: false });
});
