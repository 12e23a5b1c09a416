"""Time the default CollaborativeRBM.

    python benchmarks/collaborative.py speed [DATASET]   against Surprise, on one 80/20 split
    python benchmarks/collaborative.py growth            on 1 and 10 million generated ratings

Times are CPU seconds on one thread. Peak memory needs Linux or macOS.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import atrbm
from atrbm.collaborative.ratings import Ratings
from atrbm.collaborative.training import train
from atrbm.studies.ratings.experiment import CORE, Splits

SHAPES = {1_000_000: (6_000, 3_700), 10_000_000: (70_000, 10_700)}  # users, items: MovieLens's
HELD_OUT = 50_000
NOISE = 0.7


def generate(size: int, users: int, items: int) -> pd.DataFrame:
    """Half-star ratings in random order, with long tails, biases and eight planted factors."""
    rng = np.random.default_rng(0)
    activity, fame = rng.lognormal(0, 1.0, users), rng.lognormal(0, 1.4, items)
    user = rng.choice(users, 3 * size // 2, p=activity / activity.sum())
    pairs = pd.unique(user * items + rng.choice(items, len(user), p=fame / fame.sum()))
    user, item = np.divmod(pairs[:size], items)
    stars = rng.normal(3.5, NOISE, size)
    stars += rng.normal(0, 0.4, users)[user] + rng.normal(0, 0.4, items)[item]
    for _ in range(8):
        stars += rng.normal(0, 0.4, users)[user] * rng.normal(0, 0.4, items)[item]
    user_id, item_id = (pd.RangeIndex(ids.max() + 1).astype(str)[ids] for ids in (user, item))
    rating = (np.round(2 * stars) / 2).clip(0.5, 5)
    return pd.DataFrame({"user_id": user_id, "item_id": item_id, "rating": rating})


def measure(size: int) -> dict[str, float]:
    """Epochs of CD-1 timed one by one, then a whole default fit."""
    frame = generate(size + HELD_OUT, *SHAPES[size])
    frame, test = frame[:size], frame[size:]
    model = atrbm.CollaborativeRBM(epochs=6)
    with threadpool_limits(1):
        ratings = Ratings(frame, None, model.options, "numpy")
        ends = [
            time.process_time() for _ in train(ratings, model.options, np.random.default_rng(0))
        ]
        del ratings
        start = time.process_time()
        predicted = atrbm.CollaborativeRBM().fit(frame).predict(test)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "epoch (s)": np.median(np.diff(ends)),
        "fit (s)": time.process_time() - start,
        "peak (GB)": peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024),
        "RMSE": np.sqrt(np.mean((predicted - test.rating) ** 2)),
        "RMSE of the mean": test.rating.std(),
    }


def growth() -> None:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # a fresh peak for each size
        table = pd.DataFrame(pool.map(measure, SHAPES), index=list(SHAPES))
    print(f"Generated ratings, with noise of {NOISE} stars. The peak includes generating them.")
    print(table.round(3).to_string())
    small, large = table["epoch (s)"]
    print(f"Ten times the ratings take {large / small:.1f} times as long an epoch.")


def speed(dataset: str) -> None:
    with threadpool_limits(1):
        splits = Splits(atrbm.load(dataset), CORE, n_runs=1)
        print(splits.scores[["model", "RMSE", "seconds"]].round(3).to_string(index=False))
    print(splits.goals.drop(columns="dataset").round(3).to_string(index=False))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["speed", "growth"])
    parser.add_argument("dataset", nargs="?", default="ml-latest-small")
    arguments = parser.parse_args()
    growth() if arguments.what == "growth" else speed(arguments.dataset)
