"""Made-up people who name four items with one tag. Are they shown more with that tag?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from atrbm.data import Dataset
from atrbm.models.interface import Model
from atrbm.search.session import Search

MOVIELENS = [
    "Documentary",
    "Horror",
    "Western",
    "Musical",
    "Animation",
    "Film-Noir",
    "War",
    "Romance",
]
TAGS, AMONG, NAMED, PAGE, DRAWS = 8, 40, 4, 10, 2
TOO_COMMON = 0.25  # of the ratings; such a tag fills a page by chance


class Fan(NamedTuple):
    """Someone who gives the top rating to a few of a tag's most rated items."""

    name: str  # the tag, and after " #" the draw
    tag: str
    items: list[str]

    def share(self, model: Model) -> float:
        """The share of their first page that has the tag."""
        data = model.data
        page = Search(model, dict.fromkeys(self.items, data.scale[1])).ask(PAGE)
        return sum(self.tag in tags for tags in data.items.tags[page.item_id]) / PAGE


def tags_of(data: Dataset) -> list[str]:
    """Eight of MovieLens's genres; on other data, eight tags from the rare to the fairly common."""
    counts = data.item_counts
    has_enough = (counts > 0) @ data.tag_matrix >= AMONG
    shares = counts @ data.tag_matrix / counts.sum()
    by_share = np.argsort(shares, kind="stable")
    fit = [data.tag_names[t] for t in by_share if has_enough[t] and shares[t] < TOO_COMMON]
    if set(MOVIELENS) <= set(fit):
        return MOVIELENS
    return [fit[at] for at in np.linspace(0, len(fit) - 1, min(TAGS, len(fit))).astype(int)]


def drawn(data: Dataset, seed: int) -> Iterator[Fan]:
    """A few fans of each tag."""
    counts = data.item_counts
    rng, by_fame = np.random.default_rng(seed), np.lexsort([data.item_hashes, -counts])
    for tag in tags_of(data):
        best_known = data.items.index[by_fame[data.has_any([tag])[by_fame]][:AMONG]]
        for draw in range(DRAWS):
            items = list(rng.choice(best_known.to_numpy(object), NAMED, replace=False))
            yield Fan(f"{tag} #{seed}-{draw}", tag, items)
