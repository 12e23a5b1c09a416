"""A top list for one person, with the reasons for each item and the person's taste profile."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.data.dataset import check_dataset
from atrbm.data.ids import as_text
from atrbm.search.hybrid import Hybrid, features
from atrbm.search.session import Search
from atrbm.search.titles import Titles, labels

MOST_TAGS, MOST_ITEMS = 3, 2  # in one reason


def recommend(
    data: Dataset,
    user: str | None = None,
    like: Sequence[str] = (),
    model: Any = "hybrid",
    n: int = 10,
) -> pd.DataFrame:
    """The best unrated items for a user of the data, for some liked titles, or for both.

    Parameters:
        data: a `Dataset`.
        user: a user's id in the data; by default nobody.
        like: titles that get the top rating.
        model: anything that `make_model` takes; by default "hybrid".
        n: how many items; by default 10.

    Columns: item_id, title, score, and as text the tags and the liked titles behind each.
    """
    check_dataset(data)
    titles = [like] if isinstance(like, str) else [as_text(title) for title in like]
    liked = list(map(Titles(data).resolve, titles)) if titles else []
    search = Search(model, user=user, data=data)
    search.tell(dict.fromkeys(liked, data.scale[1]))
    page = search.ask(n)
    why = reasons(search, page.item_id)
    return page.assign(
        tags=[", ".join(tags) for tags in why.tags],
        because=["; ".join(titles) for titles in why.because],
    )


def profile(search: Search) -> pd.Series:
    """The person's taste for each tag, fondest first; the name says in what unit.

    `hybrid` gives its own weights. For any other model it is the share of the liked items that
    have the tag, which is all that the paper's models are told.
    """
    model, data, query = search.model, search.data, search.query()
    if isinstance(model, Hybrid):
        values, unit = model.profile(query), "stars that a tag adds"
    else:
        liked = query.items[model.likes(query.ratings)]
        values = data.tag_matrix[liked].sum(axis=0) / max(len(liked), 1)
        unit = "share of your liked items with the tag"
    return pd.Series(values, data.tag_names, name=unit).sort_values(ascending=False, kind="stable")


def reasons(search: Search, items: Sequence[str]) -> pd.DataFrame:
    """For each item, its `tags` that the person favours, and `because`: the nearest liked titles.

    `hybrid` measures nearness as its surrogate does; for any other model it is shared tags.
    """
    model, data, query = search.model, search.data, search.query()
    rows, liked = data.items.index.get_indexer(items), query.items[model.likes(query.ratings)]
    if isinstance(model, Hybrid):
        nearness = model.similarity(rows, liked)
    else:
        tags = features.tags(data)
        nearness = (tags[rows] @ tags[liked].T).toarray()
    taste = profile(search)
    favoured = taste.index[taste > 0].tolist()

    def nearest(near: np.ndarray) -> list[str]:
        best = np.argsort(-near, kind="stable")[:MOST_ITEMS]
        return labels(data, liked[best[near[best] > 0]])

    why = [
        ([tag for tag in favoured if tag in own][:MOST_TAGS], nearest(near))
        for own, near in zip(data.items.tags.iloc[rows], nearness, strict=True)
    ]
    return pd.DataFrame(why, list(items), ["tags", "because"])
