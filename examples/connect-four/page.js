// @ts-nocheck: policy.js exists only once serve.ts has exported it.
import { COLUMNS, ConnectFour, ROWS } from './game.js';
import { act, searchPlayer } from './policy.js';

const LEVELS = {
  easy: (observation, { actionMask }) => act(observation, { actionMask, deterministic: false }),
  medium: searchPlayer({ simulations: 20 }),
  hard: searchPlayer({ simulations: 2000 }),
};
/** The wait before the bot moves, in which the page draws the person's move. */
const PAUSE_MS = 250;

const element = (id) => document.getElementById(id);
const columns = Array.from({ length: COLUMNS }, (_, column) => {
  const button = element('board').appendChild(document.createElement('button'));
  button.append(...Array.from({ length: ROWS }, () => document.createElement('span')));
  button.addEventListener('click', () => drop(column));
  return button;
});
let game;
let person;
let botTimer;

function isPlayable(column) {
  const { player, terminated, info } = game.turn();
  return player === person && !terminated && info.actionMask[column];
}

function statusText() {
  const { player, terminated, rewards } = game.turn();
  if (terminated) return ['The bot wins.', 'A draw.', 'You win!'][rewards[person] + 1];
  if (player !== person) return 'The bot is thinking…';
  return game.last < 0 ? 'Your move. You are yellow.' : `The bot chose ${(game.last % COLUMNS) + 1}. Your move.`;
}

function draw() {
  const won = game.winningLines().flat();
  for (const [column, button] of columns.entries()) {
    const holders = [];
    for (const [row, disc] of [...button.children].entries()) {
      const cell = row * COLUMNS + column;
      const holder = game.cells[cell] < 0 ? '' : game.cells[cell] === person ? 'you' : 'bot';
      if (holder) holders.unshift(holder);
      disc.className = holder;
      disc.classList.toggle('last', cell === game.last);
      disc.classList.toggle('won', won.includes(cell));
    }
    button.ariaLabel = `Column ${column + 1}: ${holders.join(', ') || 'empty'}`;
    // A button that is really disabled would lose the keyboard's focus.
    button.ariaDisabled = String(!isPlayable(column));
  }
  element('status').textContent = statusText();
}

function nextTurn() {
  draw();
  const { player, terminated, observation, info } = game.turn();
  if (terminated || player === person) return;
  botTimer = setTimeout(() => {
    game.step(LEVELS[element('level').value](observation, info, undefined, { game, player }));
    nextTurn();
  }, PAUSE_MS);
}

function drop(column) {
  if (!isPlayable(column)) return;
  game.step(column);
  nextTurn();
}

function restart() {
  clearTimeout(botTimer);
  game = new ConnectFour();
  person = element('bot-starts').checked ? 1 : 0;
  nextTurn();
}

element('restart').addEventListener('click', restart);
element('bot-starts').addEventListener('change', () => game.moves === 0 && restart());
addEventListener('keydown', (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (/^[1-7]$/.test(event.key)) drop(Number(event.key) - 1);
  const shift = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!shift || event.target === element('level')) return;
  const focused = columns.indexOf(document.activeElement);
  columns[focused < 0 ? 3 : (focused + shift + COLUMNS) % COLUMNS].focus();
});
restart();
