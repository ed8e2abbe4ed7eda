export { ConnectFour, TicTacToe } from './in-a-row.js';
export { KuhnPoker, LeducPoker } from './poker.js';
