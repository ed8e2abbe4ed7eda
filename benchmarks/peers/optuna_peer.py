"""Optuna's TPE with pruning. As a script, it answers benchmarks/evolution/optuna.ts, a line of JSON at a time."""

import json
import sys
from typing import Any

import optuna


class Search:
    """One trial at a time: `ask` for its hyperparameters, then `report` each of its scores."""

    def __init__(self, settings: dict[str, Any]) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.ranges = settings["ranges"]
        self.study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(
                seed=settings["seed"], n_startup_trials=len(settings["first"]), multivariate=True
            ),
            # The best third of the trials continues after 2, 6 and 18 scores.
            pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=2, reduction_factor=3),
        )
        for hp in settings["first"]:
            self.study.enqueue_trial({name: self.flip(name, value) for name, value in hp.items()})
        self.trial: optuna.Trial | None = None
        self.scores: list[float] = []

    def flip(self, name: str, value: float) -> float:
        """A discount is searched on one minus its value."""
        return 1 - value if self.ranges[name]["scale"] == "discount" else value

    def suggest(self, trial: optuna.Trial, name: str) -> float:
        limits = self.ranges[name]
        low, high = sorted(self.flip(name, limits[end]) for end in ("min", "max"))
        log = limits["scale"] != "linear"
        if limits["integer"]:
            return int(trial.suggest_int(name, int(low), int(high), log=log))
        return self.flip(name, trial.suggest_float(name, low, high, log=log))

    def ask(self) -> dict[str, float]:
        if self.trial is not None:
            # A trial that diverged before its first score counts as pruned, which TPE ranks last.
            if self.scores:
                self.study.tell(self.trial, max(self.scores))
            else:
                self.study.tell(self.trial, state=optuna.trial.TrialState.PRUNED)
        self.trial, self.scores = self.study.ask(), []
        return {name: self.suggest(self.trial, name) for name in self.ranges}

    def report(self, score: float) -> bool:
        """Whether the trial is pruned."""
        assert self.trial is not None
        self.scores.append(score)
        self.trial.report(score, len(self.scores))
        if not self.trial.should_prune():
            return False
        self.study.tell(self.trial, state=optuna.trial.TrialState.PRUNED)
        self.trial = None
        return True


if __name__ == "__main__":
    search = Search(json.loads(sys.argv[1]))
    for line in sys.stdin:
        message = json.loads(line)
        print(json.dumps(search.ask() if message["request"] == "ask" else search.report(message["value"])), flush=True)
