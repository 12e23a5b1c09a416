"""Whole experiments with no stored results, worker start-up included, and the command's start."""

import resource
import subprocess
import sys
from functools import partial
from time import perf_counter

from workloads import best_time

import atrbm
from atrbm.data import simulate
from atrbm.experiments.experiment import Experiment
from atrbm.experiments.paper import TABLE3
from atrbm.experiments.runner import Runner


def timed(label: str, data: atrbm.Dataset, least: int, kind: str, rows: list[str], jobs=None):
    start = perf_counter()
    experiment = Experiment(data, atrbm.Settings(min_ratings=least), runner=Runner(jobs=jobs))
    users = experiment.scores(kind, rows, "all").user.nunique()
    print(f"{label}, {users} users × 10 seeds: {perf_counter() - start:.1f} s", flush=True)


def growth(users: int) -> None:
    timed("RBM and AtRBM in one process", simulate(users), 20, "ranking", ["RBM", "AtRBM"], 1)
    print(f"  peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


class Sharper(atrbm.AtRBM):
    gain: float = 5.0

    def attention_weights(self, items):
        return self.gain * super().attention_weights(items)


def comparisons(data: atrbm.Dataset) -> None:
    for label, models in {
        "five named tag models": ["AtRBM", "RBM", "RBMEDA", "AtRBM(epochs=5)", "TagCosine"],
        "five variants defined in this process": [Sharper(gain=gain) for gain in range(5)],
        "AtRBM and a variant tuned over three values": [
            "AtRBM",
            atrbm.tuned(Sharper, gain=[1, 2, 5]),
        ],
        "AtRBM by the array code": ["AtRBM(engine='arrays')"],
    }.items():
        start = perf_counter()
        atrbm.compare(data, models)
        print(f"compare, {label}: {perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    for name, arguments in (("import atrbm", "-c"), ("atrbm --help", "-m")):
        command = [sys.executable, arguments, *([name] if arguments == "-c" else name.split())]
        print(f"{name}: {best_time(partial(subprocess.check_output, command)):.2f} s")
    growth(600)
    growth(6000)
    movielens = atrbm.load("ml-latest-small")
    comparisons(movielens)
    timed("Table II's RBM and AtRBM", movielens, 1, "ranking", ["RBM", "AtRBM"])
    timed("Table III", movielens, 200, "search", TABLE3)
