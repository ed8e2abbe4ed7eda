import { makeEnv, Random } from 'finch-rl';

export const NUM_ENVS = 3;

/**
 * A vector of random environments, and each one's own record of its steps by agent. `agents` gives each agent's spaces,
 * the range of steps after which it `leaves`, and its `chance` of being terminated then and not truncated.
 * A lone agent gets an `Env`.
 */
export async function recordedEnv(agents, frameStack = undefined) {
  const ids = Object.keys(agents);
  const each = (list, value) => Object.fromEntries(list.map((id) => [id, value(id)]));
  const logs = [];

  function team() {
    const log = [];
    logs.push(log);
    let [random, time, present, ends, views] = [null, 0, [], {}, {}];
    const look = (id) => {
      const { observationSpace, actionSpace } = agents[id];
      const frame = observationSpace.sample(random);
      const frames = frameStack && (time ? [...views[id].observation.slice(1), frame] : Array(frameStack).fill(frame));
      const illegal = actionSpace.kind === 'Discrete' && random.integer(actionSpace.n);
      const mask = illegal === false ? undefined : Array.from({ length: actionSpace.n }, (_, i) => +(i !== illegal));
      return { frame, observation: frames || frame, mask };
    };
    const show = () => {
      views = each(present, look);
      return {
        observation: each(present, (id) => views[id].frame),
        info: each(present, (id) => ({ actionMask: views[id].mask })),
      };
    };
    return {
      possibleAgents: ids,
      observationSpace: each(ids, (id) => agents[id].observationSpace),
      actionSpace: each(ids, (id) => agents[id].actionSpace),
      reset({ seed = 0 } = {}) {
        [random, time, present] = [new Random(seed), 0, ids];
        ends = each(ids, (id) => {
          const { leaves: [from, to] = [2, 7], chance = 0.5 } = agents[id];
          return { time: from + random.integer(to - from + 1), terminated: random.uniform() < chance };
        });
        return show();
      },
      step(actions) {
        const before = views;
        time++;
        const shown = show();
        const step = each(present, (id) => ({
          first: time === 1,
          observation: before[id].observation,
          mask: before[id].mask,
          action: structuredClone(actions[id]),
          reward: random.normal(),
          next: views[id].observation,
          nextMask: views[id].mask,
          terminated: time === ends[id].time && ends[id].terminated,
          truncated: time === ends[id].time && !ends[id].terminated,
        }));
        log.push(step);
        const result = each(['reward', 'terminated', 'truncated'], (key) => each(present, (id) => step[id][key]));
        present = present.filter((id) => time < ends[id].time);
        return { ...shown, ...result };
      },
    };
  }

  function alone() {
    const [env, [id]] = [team(), ids];
    const own = (result) => each(Object.keys(result), (key) => result[key][id]);
    return {
      observationSpace: env.observationSpace[id],
      actionSpace: env.actionSpace[id],
      reset: (options) => own(env.reset(options)),
      step: (action) => own(env.step({ [id]: action })),
    };
  }

  const env = await makeEnv(ids.length > 1 ? team : alone, { numEnvs: NUM_ENVS, frameStack });
  return { env, records: () => logs.filter((log) => log.length > 0) };
}
