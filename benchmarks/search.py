"""How long a round (`tell`, then `ask`) takes: `python benchmarks/search.py [DATASET ...]`.

"generated" has the size of the paper's CDs_and_Vinyl. Times are CPU time on one thread.
"""

import sys
from time import process_time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import atrbm

MODELS, ROUNDS, RATED = ("hybrid", "AtRBMIEDA"), 10, 5


def generated(items=490_000, users=1_500_000, ratings=3_700_000, tags=400) -> atrbm.Dataset:
    """Long-tailed users, items and tags; the ratings are noise."""
    rng = np.random.default_rng(0)

    def draw(count: int, size: int, head: int, power: float) -> np.ndarray:
        weights = np.arange(head, head + count) ** -power
        return rng.choice(count, size, p=weights / weights.sum())

    frame = pd.DataFrame(
        {"user_id": draw(users, ratings, 20, 0.65), "item_id": draw(items, ratings, 100, 0.8)}
    ).drop_duplicates()
    frame["rating"] = rng.choice(5, len(frame), p=[0.05, 0.05, 0.1, 0.2, 0.6]) + 1
    frame["timestamp"] = rng.integers(9 * 10**8, 14 * 10**8, len(frame))
    names = np.array([f"tag {tag}" for tag in range(tags)])
    drawn = names[draw(tags, 4 * items, 2, 1.3)].reshape(items, 4).tolist()
    listed = pd.DataFrame({"item_id": np.arange(items), "title": "Untitled", "tags": drawn})
    return atrbm.Dataset.from_frames(frame, listed, "generated")


def milliseconds(search: atrbm.Search) -> np.ndarray:
    rng, times = np.random.default_rng(0), []
    page = search.ask(10)
    for _ in range(ROUNDS):
        answers = {item: rng.uniform(*search.data.scale) for item in page.item_id[:RATED]}
        start = process_time()
        search.tell(answers)
        page = search.ask(10)
        times.append(1000 * (process_time() - start))
    return np.array(times)


def measure(data: atrbm.Dataset):
    counts = np.bincount(data.user_codes)
    people = [None, data.users[abs(counts - 200).argmin()], data.users[counts.argmax()]]
    for name in MODELS:
        start = process_time()
        model = atrbm.make_model(name).fit(data)
        fit = process_time() - start
        for user in people:
            search = atrbm.Search(model, user=user)
            history, times = len(search.history), milliseconds(search)
            yield data.name, len(data.items), name, fit, history, np.median(times), times.max()


if __name__ == "__main__":
    columns = ["data", "items", "model", "fit (s)", "history", "median (ms)", "slowest (ms)"]
    for source in sys.argv[1:] or ["ml-latest-small", "generated"]:
        data = generated() if source == "generated" else atrbm.load(source)
        with threadpool_limits(1):
            print(pd.DataFrame(measure(data), columns=columns).round(1).to_string(index=False))
