"""A seeded data set with planted tastes."""

import numpy as np
import pandas as pd

from atrbm.data.dataset import Dataset

START, DAY = 1_500_000_000, 86_400


def simulate(
    users: int = 120,
    items: int = 1900,
    tags: int = 20,
    mean_ratings: int = 165,
    tag_share: float = 0.6,
    change_at: float | None = None,
    seed: int = 0,
) -> Dataset:
    """Five-star ratings; by default about a fifth of ml-latest-small in size.

    Users belong to eight groups, each fond of a few tags. The taste for tags makes up `tag_share`
    of the variance of a user's opinion; the rest is the item's quality and noise, in equal parts.
    People tend to rate what is well known and what they expect to like. With `change_at`, each
    user joins another group after that share of their ratings.
    """
    rng = np.random.default_rng(seed)
    frequency = 1 / np.arange(3, tags + 3)
    has = rng.random((items, tags)) < 2 * frequency / frequency.sum()
    has[np.arange(items), rng.choice(tags, items, p=frequency / frequency.sum())] = True
    quality = rng.normal(size=items)
    fame = 0.5 * quality + rng.normal(size=items)
    fond = np.argsort(rng.random((8, tags)), axis=1) < max(2, tags // 5)
    counts = rng.lognormal(np.log(mean_ratings) - 0.18, 0.6, users).clip(20, items // 2)

    def opinions(group: int) -> np.ndarray:
        taste = has @ (fond[group % 8] + rng.normal(0, 0.1, tags))
        taste = (taste - taste.mean()) / taste.std()
        rest = (quality + rng.normal(size=items)) / np.sqrt(2)
        return np.sqrt(tag_share) * taste + np.sqrt(1 - tag_share) * rest

    rows = []
    for user, count in enumerate(counts.astype(int)):
        early = count if change_at is None else int(change_at * count)
        unseen = np.ones(items, bool)
        time = START + DAY * rng.integers(1000)
        for group, size in ((user, early), (user + 1, count - early)):
            opinion = opinions(group)
            appeal = np.where(unseen, fame + 0.5 * opinion + rng.gumbel(size=items), -np.inf)
            chosen = rng.permutation(np.argsort(-appeal)[:size])
            unseen[chosen] = False
            for item in chosen:
                time += DAY * (rng.geometric(0.4) - 1)
                rows.append((f"u{user}", f"i{item}", round(2.9 + opinion[item]), time))

    ratings = pd.DataFrame(rows, columns=["user_id", "item_id", "rating", "timestamp"])
    catalogue = pd.DataFrame(
        {
            "item_id": [f"i{item}" for item in range(items)],
            "title": [f"Item {item}" for item in range(items)],
            "tags": [[f"tag{tag:02}" for tag in np.flatnonzero(row)] for row in has],
        }
    )
    ratings["rating"] = ratings.rating.clip(1, 5)
    return Dataset.from_frames(ratings, catalogue, name="simulated")
