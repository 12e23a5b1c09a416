"""The experiments that users wait for, from no stored results, with the workers' start.

    python benchmarks/waits.py tags --users random:12 --runs 2
    python benchmarks/waits.py light --users random:200 --runs 2
    python benchmarks/waits.py neural --runs 4
    python benchmarks/waits.py FOLDER --runs 1

`tags` and `light` are Table III on generated tags. `neural` is ConvMF and ATRank on both real
sets. FOLDER, from `amazon.py generate`, is both tables on the paper's users. To time another
commit, put its checkout on PYTHONPATH.
"""

import argparse
from time import perf_counter

import numpy as np
import pandas as pd

import atrbm
from atrbm.experiments.experiment import Experiment
from atrbm.experiments.paper import TABLE2, TABLE3
from atrbm.experiments.runner import Runner


def with_many_tags(ratings: pd.DataFrame, count: int, name: str) -> atrbm.Dataset:
    """Each rated item gets three to eight tags, of which a few are common and most are rare."""
    rng, ids = np.random.default_rng(0), np.sort(ratings.item_id.unique())
    shares = 1 / np.arange(3, count + 3)
    drawn = [rng.choice(count, rng.integers(3, 9), False, shares / shares.sum()) for _ in ids]
    tags = [[f"tag {number}" for number in numbers] for numbers in drawn]
    items = pd.DataFrame({"item_id": ids, "title": ids, "tags": tags})
    return atrbm.Dataset.from_frames(ratings, items, name=name)


def light_ratings(users: int = 20_000, items: int = 5_000) -> pd.DataFrame:
    """Ten random ratings of each user."""
    rng = np.random.default_rng(0)
    rated = np.concatenate([rng.choice(items, 10, replace=False) for _ in range(users)])
    columns = {"user_id": np.repeat(np.arange(users), 10).astype(str), "item_id": rated.astype(str)}
    stars = rng.choice([1, 2, 3, 4, 5], len(rated), p=[0.05, 0.1, 0.25, 0.35, 0.25])
    return pd.DataFrame(columns | {"rating": stars, "timestamp": 10**9 + np.arange(len(rated))})


def timed(data: atrbm.Dataset, kind: str, rows: list[str], users: str, runs: int) -> None:
    """Print the wall time, and each row's quality with its spread over the runs."""
    start = perf_counter()
    scores = Experiment(data, n_runs=runs, runner=Runner()).scores(kind, rows, users)
    took = perf_counter() - start
    print(f"{data.name}, {kind}, {scores.user.nunique()} users × {runs} runs: {took:.1f} s")
    by_run = scores.groupby(["algorithm", "run"], sort=False)
    table = by_run[["precision", "AUC"]].mean().groupby("algorithm").agg(["mean", "std"])
    seconds = by_run.seconds.sum() + by_run.fit_seconds.max()
    table["seconds", "sum"] = seconds.groupby("algorithm").sum()
    print(table.round(4).to_string(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", help="tags, light, neural or a folder")
    parser.add_argument("--users", default="all", help="for tags and light")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--tags", type=int, default=500, help="for tags and light")
    asked = parser.parse_args()
    if asked.work in ("tags", "light"):
        ratings = (
            light_ratings() if asked.work == "light" else atrbm.load("ml-latest-small").ratings
        )
        data = with_many_tags(ratings, asked.tags, asked.work)
        timed(data, "search", TABLE3, asked.users, asked.runs)
    elif asked.work == "neural":
        for name in ("ml-latest-small", "cds-20core"):
            for row in ("ConvMF", "ATRank"):
                timed(atrbm.load(name), "ranking", [row], "heaviest:10", asked.runs)
    else:
        data = atrbm.load(asked.work)
        timed(data, "ranking", TABLE2, "heaviest:10", asked.runs)
        timed(data, "search", TABLE3, "heaviest:1", asked.runs)


if __name__ == "__main__":
    main()
