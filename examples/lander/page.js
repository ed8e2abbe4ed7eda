// @ts-nocheck: lander-policy exists only once serve.ts has exported it.
import { act } from 'lander-policy';
import Lander, { HULL, PAD_RADIUS, STEP_SECONDS } from './game.ts';

const PIXELS_PER_METRE = 40;
const PAUSE_STEPS = 10;
const KEYS = ['ArrowUp', 'ArrowLeft', 'ArrowRight'];

const element = (id) => document.getElementById(id);
const context = element('sky').getContext('2d');
const held = new Set();
/** The person's landings, in the form that `cloneBehavior` reads. */
const recording = { observations: [], actions: [], rewards: [], terminated: [] };
let tally = { tries: 0, landings: 0 };
let flight;

function personsControls() {
  const throttle = flight.controls.throttle[0] + (held.has('ArrowUp') ? 0.3 : -0.3);
  return { throttle: [Math.min(1, Math.max(0, throttle))], turn: 1 - held.has('ArrowLeft') + held.has('ArrowRight') };
}

function pose({ ship }) {
  return [ship.getPosition().x, ship.getPosition().y, ship.getAngle()];
}

function start() {
  const game = new Lander({ level: Number(element('level').value) });
  const { observation } = game.reset({ seed: Math.floor(Math.random() * 2 ** 31) });
  const isPerson = element('pilot').value === 'you';
  flight = { game, observation, isPerson, controls: { throttle: [0], turn: 1 }, steps: [], before: pose(game) };
}

function finish({ landed, crashed }) {
  flight.pause = PAUSE_STEPS;
  flight.controls = { throttle: [0], turn: 1 };
  tally.tries++;
  tally.landings += landed;
  const outcome = landed ? 'Landed.' : crashed ? 'Crashed.' : 'Missed the pad.';
  element('status').textContent = `${outcome} ${tally.landings} of ${tally.tries} so far.`;
  if (!flight.isPerson || !landed) return;
  for (const step of flight.steps) for (const key in recording) recording[key].push(step[key]);
  element('save').disabled = false;
  element('save').textContent = `Save my landings (${recording.terminated.filter(Boolean).length})`;
}

function advance() {
  flight.before = pose(flight.game);
  flight.steppedAt = performance.now();
  if (flight.pause) return --flight.pause || start();
  const controls = flight.isPerson ? personsControls() : act(flight.observation);
  const { observation, reward, terminated, truncated, info } = flight.game.step(controls);
  flight.steps.push({ observations: flight.observation, actions: controls, rewards: reward, terminated });
  Object.assign(flight, { observation, controls });
  if (terminated || truncated) finish(info);
}

function fill(color, points) {
  context.fillStyle = color;
  context.beginPath();
  for (const { x, y } of points) context.lineTo(x, y);
  context.fill();
}

function draw() {
  const { width, height } = context.canvas;
  context.reset();
  context.setTransform(PIXELS_PER_METRE, 0, 0, -PIXELS_PER_METRE, width / 2, height - PIXELS_PER_METRE);
  context.fillStyle = '#6b7280';
  context.fillRect(-100, -1, 200, 1);
  context.fillStyle = '#4ade80';
  context.fillRect(-PAD_RADIUS, -0.25, 2 * PAD_RADIUS, 0.25);
  // The game takes ten steps a second, so the frames between two steps blend their poses.
  const share = Math.min(1, (performance.now() - (flight.steppedAt ?? 0)) / (1000 * STEP_SECONDS));
  const [x, y, angle] = pose(flight.game).map((now, i) => flight.before[i] + share * (now - flight.before[i]));
  context.translate(x, y);
  context.rotate(angle);
  fill('#fb923c', [
    { x: -0.25, y: -0.4 },
    { x: 0.25, y: -0.4 },
    { x: 0, y: -0.4 - 1.5 * flight.controls.throttle[0] },
  ]);
  fill('#e5e7eb', HULL);
  requestAnimationFrame(draw);
}

for (const id of ['pilot', 'level'])
  element(id).addEventListener('change', ({ target }) => {
    target.blur();
    tally = { tries: 0, landings: 0 };
    element('status').textContent = 'Flying…';
    start();
  });
element('save').addEventListener('click', () => {
  const href = URL.createObjectURL(new Blob([JSON.stringify(recording)], { type: 'application/json' }));
  Object.assign(document.createElement('a'), { href, download: 'lander-play.json' }).click();
  URL.revokeObjectURL(href);
});
addEventListener('keydown', (event) => {
  if (!KEYS.includes(event.key) || event.target instanceof HTMLSelectElement) return;
  event.preventDefault();
  held.add(event.key);
});
addEventListener('keyup', ({ key }) => held.delete(key));
addEventListener('blur', () => held.clear());

element('status').textContent = 'Flying…';
start();
setInterval(advance, 1000 * STEP_SECONDS);
draw();
