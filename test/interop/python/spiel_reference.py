"""OpenSpiel's answers about Finch's built-in games. Each line of input is a JSON request, and gets a line of JSON."""

import functools
import json
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pyspiel

GAMES = {
    "TicTacToe-v0": "tic_tac_toe",
    "ConnectFour-v0": "connect_four",
    "KuhnPoker-v0": "kuhn_poker",
    "LeducPoker-v0": "leduc_poker",
}
Row = dict[str, Any]


def flags_of(tensor: list[float]) -> list[int]:
    assert set(tensor) <= {0, 1}
    return [i for i, value in enumerate(tensor) if value]


def planes_of(state: pyspiel.State) -> list[list[float]]:
    tensor = state.observation_tensor(0)
    size = len(tensor) // 3
    return [tensor[start : start + size] for start in range(0, len(tensor), size)]


@functools.cache
def planes_of_players(name: str) -> list[int]:
    """Which plane of a board's tensor holds each player's marks: the one that its first move fills."""
    state = pyspiel.load_game(name).new_initial_state()
    found: list[int] = []
    for move in (0, 1):
        state.apply_action(move)
        found += [i for i, plane in enumerate(planes_of(state)) if sum(plane) == 1 and i not in found]
    return found


def observation_of(state: pyspiel.State) -> list[float]:
    """A poker's information state as it is. A board as the mover's plane and the opponent's, with the top row first."""
    name, player = state.get_game().get_type().short_name, state.current_player()
    if name.endswith("poker"):
        return list(state.information_state_tensor(player))
    planes = [planes_of(state)[planes_of_players(name)[seat]] for seat in (player, 1 - player)]
    if name == "connect_four":
        planes = [[plane[7 * row + column] for row in reversed(range(6)) for column in range(7)] for plane in planes]
    return planes[0] + planes[1]


def describe(state: pyspiel.State) -> Row:
    history = state.full_history()
    row = {
        "cards": [each.action for each in history if each.player < 0],
        "moves": [each.action for each in history if each.player >= 0],
        "returns": state.returns(),
    }
    if state.is_terminal():
        return row
    observation = observation_of(state)
    turn = {"player": state.current_player(), "mask": state.legal_actions_mask(), "flags": flags_of(observation)}
    return {**row, "turn": {**turn, "size": len(observation)}}


def walk(state: pyspiel.State, expanded: set[str]) -> Iterator[pyspiel.State]:
    """Every history, except that a board which several histories reach is continued only once."""
    if not state.is_chance_node():
        yield state
    key = state.history_str() if state.get_game().max_chance_outcomes() else str(state)
    if key not in expanded:
        expanded.add(key)
        for action in state.legal_actions():
            yield from walk(state.child(action), expanded)


def every_state(game: pyspiel.Game) -> list[Row]:
    return [describe(state) for state in walk(game.new_initial_state(), set())]


def random_states(game: pyspiel.Game, games: int, seed: int) -> list[Row]:
    """Every other game avoids a winning move if it can, so that full columns and draws occur."""
    generator, rows = random.Random(seed), []
    for index in range(games):
        state = game.new_initial_state()
        while not state.is_terminal():
            quiet = [move for move in state.legal_actions() if index % 2 and not any(state.child(move).returns())]
            state.apply_action(generator.choice(quiet or state.legal_actions()))
            rows.append(describe(state))
    return rows


def information_states(game: pyspiel.Game) -> Row:
    return {
        state.information_state_string(): {"observation": observation_of(state), "mask": state.legal_actions_mask()}
        for state in walk(game.new_initial_state(), set())
        if not state.is_terminal()
    }


def exploitability(game: pyspiel.Game, policy: dict[str, list[tuple[int, float]]]) -> float:
    return float(pyspiel.exploitability(game, policy))


def mcts_move(game: pyspiel.Game, moves: list[int], rollouts: int, seed: int) -> int:
    """Each simulation is one random rollout. UCT's constant is 2, and proven wins and losses are backed up."""
    state = game.new_initial_state()
    for move in moves:
        state.apply_action(move)
    evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
    return int(pyspiel.MCTSBot(game, evaluator, 2.0, rollouts, 1000, True, seed, False).step(state))


REQUESTS: list[Callable[..., object]] = [every_state, random_states, information_states, exploitability, mcts_move]

if __name__ == "__main__":
    for line in sys.stdin:
        name, game_id, arguments = json.loads(line)
        answer = next(each for each in REQUESTS if each.__name__ == name)
        print(json.dumps(answer(pyspiel.load_game(GAMES[game_id]), **arguments)), flush=True)
