"""The questions and scorers of the reasoning-gym package."""

from __future__ import annotations

import itertools
import pickle
from typing import Any

from reasoning_gym.composite import DatasetSpec
from reasoning_gym.factory import DATASETS, create_dataset
from reasoning_gym.utils import extract_answer

from .errors import BridgeError, suggest

# After this many repeated questions in a row, a task is taken to have no more.
MAX_REPEATS = 2000


class Task:
    description = None

    def __init__(self, name: str, options: dict[str, Any], seed: int, size: int) -> None:
        if name not in DATASETS:
            raise BridgeError(f'reasoning-gym has no task "{name}".' + suggest(name, DATASETS))
        if name == "composite":
            specs = [DatasetSpec(**{"weight": 1, "config": {}, **spec}) for spec in options.get("datasets", [])]
            options = {**options, "datasets": specs}
        self.name, self.options, self.seed, self.size = name, options, seed, size
        self.dataset = self.part(0)

    def part(self, number: int) -> Any:
        # An entry is drawn from the seed plus its index, so each part goes on where the last one ended.
        return create_dataset(self.name, **self.options, seed=self.seed + number * self.size, size=self.size)

    def rows(self, count: int) -> list[tuple[str, str, bytes]]:
        """Up to `count` distinct questions. Node keeps the pickled entries, so that a new child can score them too."""
        found: dict[str, tuple[str, str, bytes]] = {}
        repeats = 0
        for entry in itertools.chain(self.dataset, itertools.chain.from_iterable(map(self.part, itertools.count(1)))):
            question, answer = entry["question"], entry["answer"]
            repeats = repeats + 1 if question in found else 0
            if not repeats:
                found[question] = question, "" if answer is None else str(answer), pickle.dumps(entry)
            if len(found) == count or repeats == MAX_REPEATS:
                break
        return list(found.values())

    def score(self, completion: str, entry: list[int]) -> float:
        tagged = extract_answer(completion)
        answer = completion.strip() if tagged is None else tagged
        return float(self.dataset.score_answer(answer, pickle.loads(bytes(entry))))

    def close(self) -> None:
        pass
