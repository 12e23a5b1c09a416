"""Generate files shaped like Amazon's 2014 CDs_and_Vinyl, and time loading them.

    python benchmarks/amazon.py generate FOLDER [--fraction 0.1]
    python benchmarks/amazon.py time FOLDER [--no-recipe]

Every figure that this prints is from generated data. Peak memory needs Linux or macOS.
"""

import argparse
import ast
import gzip
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from atrbm.files import replacing

RATINGS, USERS, ITEMS = 3_700_000, 1_500_000, 490_000
GENRES, STYLES, NICHES = 24, 400, 2_600  # the three levels of a category path
HEAVIEST = 4_000  # ratings of one user
STAR_SHARES = [0.05, 0.04, 0.08, 0.18, 0.65]
RATINGS_FILE, META_FILE = "ratings_Generated.csv", "meta_Generated.json.gz"


def long_tail(rng: np.random.Generator, kinds: int, size: int, power: float) -> np.ndarray:
    weights = np.arange(3, kinds + 3) ** -power
    return rng.choice(kinds, size, p=weights / weights.sum())


def codes(rng: np.random.Generator, prefix: str, length: int, count: int) -> np.ndarray:
    """Distinct ids of capitals and digits."""
    alphabet = np.frombuffer(b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", "S1")
    numbers = rng.choice(36**6, count, replace=False)[:, None] // 36 ** np.arange(6) % 36
    digits = np.hstack([rng.integers(36, size=(count, length - 6)), numbers])
    return prefix + alphabet[digits].view(f"S{length}").ravel().astype(str)


def activity(users: int, total: int) -> np.ndarray:
    """Ratings by user, falling as a power of the user's rank; most have one."""
    rank = np.arange(users) + 0.5
    low, high = 0.0, float(total)
    for _ in range(50):
        factor = (low + high) / 2
        counts = (factor * (rank + 4) ** -0.68).astype(int).clip(1, HEAVIEST)
        low, high = (factor, high) if counts.sum() < total else (low, factor)
    return counts


def ratings(rng: np.random.Generator, niche: np.ndarray, users: int, total: int) -> pd.DataFrame:
    """Each user favours one genre, in what they rate and how well, and has views on styles."""
    items, style, genre = len(niche), niche % STYLES, niche % STYLES % GENRES
    counts = activity(users, total).clip(max=items // 4)
    user = np.repeat(np.arange(users), counts + counts // 3)  # spares, as repeats are dropped
    favourite = genre[rng.integers(items, size=users)]
    item = long_tail(rng, items, len(user), 0.75)
    for kind in np.unique(favourite):
        rows = np.flatnonzero((favourite[user] == kind) & (rng.random(len(user)) < 0.5))
        pool = np.flatnonzero(genre == kind)
        item[rows] = pool[long_tail(rng, len(pool), len(rows), 0.75)]
    item[rng.choice(len(user), items, replace=False)] = np.arange(items)
    frame = pd.DataFrame({"user": user, "item": item}).drop_duplicates()
    frame = frame[frame.groupby("user").cumcount() < counts[frame.user]]

    user, item = frame.user.to_numpy(), frame.item.to_numpy()
    opinion = (
        1.0 * (genre[item] == favourite[user])
        + 0.6 * rng.normal(size=(64, STYLES))[user % 64, style[item]]
        + 0.4 * rng.normal(size=items)[item]
        + 0.6 * rng.normal(size=len(user))
    )
    stars = 1.0 + np.searchsorted(np.quantile(opinion, np.cumsum(STAR_SHARES)[:-1]), opinion)
    return frame.assign(rating=stars, time=86_400 * rng.integers(10_200, 16_270, len(user)))


def metadata(rng: np.random.Generator, asins: np.ndarray, niche: np.ndarray) -> Iterator[str]:
    """Python literals with the real files' fields, the long `related` lists among them."""
    letters = np.array(list("etaoinshrdlucmfwyp"))
    words = ["".join(rng.choice(letters, rng.integers(2, 10))) for _ in range(20_000)]
    words[20:200:20] = ["it's", '"live"', "&amp;", "caf\xe9", "<br>", "{1}", "\n", "no.", "A/B"]
    prose = " ".join(words[at] for at in long_tail(rng, len(words), 1_000_000, 1.0))
    others = asins[long_tail(rng, len(asins), 2_000_000, 0.75)].tolist()

    def piece(stock: str | list[str], mean: int) -> str | list[str]:
        start = rng.integers(len(stock) - 20 * mean)
        return stock[start : start + 1 + int(rng.exponential(mean))]

    def path(leaf: int) -> list[str]:
        style = leaf % STYLES
        return ["CDs & Vinyl", f"Genre {style % GENRES}", f"Style {style}", f"Niche {leaf}"]

    extra = long_tail(rng, NICHES, 2 * len(asins), 1.1).reshape(-1, 2)
    for at in np.argsort(asins):
        paths = [path(niche[at]), *(path(n)[: rng.integers(2, 5)] for n in extra[at, : at % 3])]
        record = {
            "asin": str(asins[at]),
            "title": piece(prose, 25),
            "price": round(rng.uniform(3, 40), 2),
            "imUrl": f"http://images.invalid/images/I/{asins[at]}._SX300_.jpg",
            "related": {
                "also_bought": piece(others, 30)[:100],
                "also_viewed": piece(others, 8)[:60],
                "buy_after_viewing": piece(others, 2)[:4],
            },
            "salesRank": {"Music": int(rng.integers(10**6))},
            "categories": paths,
            "description": piece(prose, 500),
        }
        for key, missing in (("title", 0.05), ("related", 0.15), ("description", 0.35)):
            if rng.random() < missing:
                del record[key]
        yield ascii(record) + "\n"


def generate(folder: Path, fraction: float, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    total, users, items = (round(fraction * size) for size in (RATINGS, USERS, ITEMS))
    niche = long_tail(rng, NICHES, items, 1.1)
    asins, reviewers = codes(rng, "B0", 8, items), codes(rng, "A", 13, users)
    frame = ratings(rng, niche, users, total)
    frame = frame.iloc[np.argsort(asins.argsort().argsort()[frame.item], kind="stable")]
    frame = frame.assign(user=reviewers[frame.user], item=asins[frame.item])
    with replacing(folder / RATINGS_FILE) as partial:
        frame.to_csv(partial, header=False, index=False, lineterminator="\n")
    with replacing(folder / META_FILE) as partial, gzip.open(partial, "wt", 3, "ascii") as out:
        out.writelines(metadata(rng, asins, niche))


def recipe(folder: Path) -> None:
    """The usual way: `literal_eval` on each line, then pandas. It keeps only what `load` does."""
    names = ["user_id", "item_id", "rating", "timestamp"]
    rated = pd.read_csv(folder / RATINGS_FILE, names=names, dtype={"item_id": str})
    with gzip.open(folder / META_FILE, "rt") as lines:
        records = map(ast.literal_eval, lines)
        rows = [
            (r["asin"], r.get("title"), r.get("description"), set().union(*r["categories"]))
            for r in records
        ]
    items = pd.DataFrame(rows, columns=["item_id", "title", "description", "tags"])
    print(f"{len(rated):,} ratings, {len(items):,} items")


def load(folder: Path) -> None:
    import atrbm.data

    start = time.perf_counter()
    data = atrbm.load(folder)
    took = time.perf_counter() - start
    print(f"{len(data.ratings):,} ratings, {len(data.items):,} items; the call took {took:.1f} s")


def properties(folder: Path) -> None:
    """What the experiments then ask of the data set."""
    import atrbm

    data = atrbm.load(folder)
    print(f"pickled {len(pickle.dumps(data)) / 1e6:.0f} MB", end="")
    for name in ("user_codes", "users", "item_codes", "tagged", "tag_matrix", "digest"):
        start = time.perf_counter()
        getattr(data, name)
        print(f"; {name} {time.perf_counter() - start:.2f} s", end="")
    start = time.perf_counter()
    replace(data).with_tags_of(np.arange(0, len(data.items), 50))
    print(f"; with_tags_of {time.perf_counter() - start:.2f} s", end="")
    counts = np.bincount(data.user_codes)
    print(f"; {len(counts):,} users, {np.mean(counts == 1):.0%} one-off, most {counts.max():,}")


STEPS = {step.__name__: step for step in (recipe, load, properties)}


def measure(label: str, step: str, folder: Path, cache: str) -> None:
    """One step in a process of its own, start-up and imports included."""
    command = [sys.executable, __file__, step, str(folder)]
    start = time.perf_counter()
    with subprocess.Popen(
        command, env={**os.environ, "ATRBM_CACHE": cache}, stdout=subprocess.PIPE, text=True
    ) as child:
        said = child.stdout.read().strip()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{label} failed")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"{label:12} {wall:6.1f} s wall {cpu:6.1f} s CPU {peak:5.2f} GB  {said}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("command", choices=["generate", "time", *STEPS])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fraction", type=float, default=1.0, help="of the full size")
    parser.add_argument("--no-recipe", action="store_true", help="skip the slow comparison")
    arguments = parser.parse_args()
    if arguments.command == "generate":
        if not 0.001 <= arguments.fraction <= 10:
            parser.error("--fraction must be between 0.001 and 10")
        generate(arguments.folder, arguments.fraction)
    elif arguments.command == "time":
        print("From generated data:")
        with tempfile.TemporaryDirectory() as cache:
            measure("first load", "load", arguments.folder, cache)
            measure("cached load", "load", arguments.folder, cache)
            measure("properties", "properties", arguments.folder, cache)
            if not arguments.no_recipe:
                measure("recipe", "recipe", arguments.folder, cache)
    else:
        STEPS[arguments.command](arguments.folder)


if __name__ == "__main__":
    main()
