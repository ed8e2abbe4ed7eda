import { Box, checkEnv, Discrete, makeEnv, Random } from 'finch-rl';
import { describe, expect, it } from 'vitest';

/** Three players race to 12. Move 0 walks one step and moves again, and move 1 rolls a die. */
class Race {
  players = 3;
  observationSpace = new Box({ low: 0, high: 20, shape: [1] });
  actionSpace = new Discrete(2);
  state = { player: 0, places: [0, 0, 0], dice: 0 };

  reset({ seed = 0 } = {}) {
    this.state = { player: 0, places: [0, 0, 0], dice: seed };
    return this.turn();
  }

  step(action) {
    const { state } = this;
    const mover = state.player;
    state.places[mover] += action === 0 ? 1 : this.roll();
    state.player = (mover + action) % 3;
    const terminated = state.places[mover] >= 12;
    const rewards = state.places.map((_, player) => (terminated ? (player === mover ? 2 : -1) : 0));
    return { ...this.turn(), rewards, terminated, truncated: false };
  }

  roll() {
    this.state.dice = new Random(this.state.dice).integer(2 ** 30);
    return 1 + (this.state.dice % 6);
  }

  turn() {
    const { player, places } = this.state;
    return { player, observation: [places[player]], info: { actionMask: [1, 1] } };
  }

  getState() {
    return structuredClone(this.state);
  }

  setState(state) {
    this.state = structuredClone(state);
  }
}

const raceWith = (fields) => Object.assign(new Race(), fields);
/** A race in which `change` gives fields that replace those of each move's result. */
const changing = (change) =>
  raceWith({
    step(action) {
      const result = Race.prototype.step.call(this, action);
      return { ...result, ...change(result) };
    },
  });
const forgetting = (key) =>
  raceWith({
    setState(state) {
      this.state = { ...state, [key]: this.state[key] };
    },
  });
const endless = () => changing(() => ({ terminated: false, observation: [0] }));
const check = (game) => checkEnv(game, { steps: 200 });
const CLEAN = { ok: true, errors: [], warnings: [] };

describe('checkEnv on a TurnEnv', () => {
  it('passes a sound game: live, as a class, asynchronous, and without states', async () => {
    const later = raceWith({
      reset: async (options) => Race.prototype.reset.call(later, options),
      step: async (action) => Race.prototype.step.call(later, action),
    });
    for (const game of [new Race(), Race, later, raceWith({ getState: undefined, setState: undefined })])
      expect(await check(game)).toEqual(CLEAN);
  });

  it('allows any player and an empty mask after the last move', async () => {
    const game = changing(({ terminated }) => terminated && { player: -1, info: { actionMask: [0, 0] } });
    expect(await check(game)).toEqual(CLEAN);
  });

  it.each([
    ['a player beyond the last', changing(() => ({ player: 3 })), /at move 1 .* player 3, but the players are 0 to 2/],
    ['a wrong first player', raceWith({ reset: () => ({ player: 'x', observation: [0] }) }), /at reset.* player 'x'/],
    ['no first player', raceWith({ reset: () => ({ observation: [0] }) }), /TurnEnv needs .* `player` from reset/],
    ['no number of players', raceWith({ players: undefined }), /TurnEnv needs a number `players`/],
    ['one player', raceWith({ players: 1 }), /players must be a whole number from 2/],
    ['too few rewards', changing(() => ({ rewards: [0, 0] })), /one for each of the 3 players/],
    ['a reward of NaN', changing(() => ({ rewards: [0, Number.NaN, 0] })), /player 1 the reward NaN/],
    [
      'no legal action',
      changing(({ player }) => player === 2 && { info: { actionMask: [0, 0] } }),
      /player 2 is to move, and info.actionMask leaves no legal action/,
    ],
    ['no end', endless(), /at move 10000 .* perhaps never will/],
    ['an observation out of bounds', changing(() => ({ observation: [21] })), /was 21, outside its bounds/],
    ['no last observation', changing(({ terminated }) => terminated && { observation: undefined }), /observation/],
    ['hiddenInformation as text', raceWith({ hiddenInformation: 'no' }), /hiddenInformation must be true or false/],
    ['a state without the player', forgetting('player'), /after setState\(getState\(\)\)/],
    ['a state without the dice', forgetting('dice'), /after setState\(getState\(\)\)/],
    ['a state with a function', raceWith({ getState: () => ({ roll() {} }) }), /must return plain data/],
  ])('names %s', async (_, game, message) => {
    expect(await check(game)).toMatchObject({ ok: false, errors: [expect.stringMatching(message)] });
  });

  const unseeded = new Random(1);
  it.each([
    ['dice that ignore the seed', raceWith({ roll: () => 1 + unseeded.integer(6) }), /not be repeatable/],
    ['a player who never moves', changing(({ player }) => ({ player: player % 2 })), /player 2 never moved/],
    [
      'a player who is never rewarded',
      changing(({ rewards }) => ({ rewards: rewards.with(1, 0) })),
      /player 1 never got a reward/,
    ],
    ['no rewards', changing(() => ({ rewards: [0, 0, 0] })), /every reward was 0/],
    ['shared rewards', changing(() => ({ rewards: [1, 1, 1] })), /every game counts as a draw/],
    ["Python's name for a mask", changing(() => ({ info: { action_mask: [1, 1] } })), /call it actionMask/],
    [
      'a getState that does not copy',
      raceWith({
        getState() {
          return this.state;
        },
      }),
      /copy it in both/,
    ],
    [
      'a setState that does not copy',
      raceWith({
        setState(state) {
          this.state = state;
        },
      }),
      /copy it in both/,
    ],
  ])('warns of %s', async (_, game, message) => {
    expect(await check(game)).toEqual({ ok: true, errors: [], warnings: [expect.stringMatching(message)] });
  });

  it('only warns of a game without an end if maxEpisodeSteps cuts it off', async () => {
    const report = await check(await makeEnv(endless, { maxEpisodeSteps: 40 }));
    expect(report).toEqual({ ok: true, errors: [], warnings: [expect.stringMatching(/none ended before/)] });
  });
});
