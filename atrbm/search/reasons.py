"""What can truthfully be said of a person's taste, and of why an item is suggested."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from atrbm.data.ids import as_id
from atrbm.models.interface import Model, Query
from atrbm.search.likeness import likeness_of
from atrbm.search.session import Search
from atrbm.search.titles import labels

MOST_TAGS, MOST_ITEMS = 3, 2  # in one reason
NEAR = 0.45  # the least likeness that is worth a word
MOST_TRIALS = 8  # likes that are taken away in turn, for one page; each costs a round
POPULAR = 0.02  # the share of the items that can be called so


def profile(search: Search) -> pd.Series:
    """The person's opinion of each tag, from −1 to 1 and fondest first, whatever the model.

    It is the mean opinion of their items with the tag, drawn towards 0 as by one more item.
    """
    data, history = search.data, search.history
    tags = data.tag_matrix[data.items.index.get_indexer(list(history))]
    opinions = data.opinions(np.array(list(history.values()), float))
    taste = pd.Series(opinions @ tags / (tags.sum(axis=0) + 1), data.tag_names, name="opinion")
    return taste.round(9).sort_values(ascending=False, kind="stable")


def reasons(search: Search, items: Sequence[str], model: Model | None = None) -> pd.DataFrame:
    """`tags`, `because` and `popular` for each of `items`, under `model` or the search's own.

    tags: its own that liked items carry too, and of which the person thinks well on the whole.
    because: liked titles that are really like it, and without which it would rank lower.
    popular: it is near no like, is much liked by others, and is suggested to anyone.
    """
    data, model, items = search.data, model or search.model, list(map(as_id, items))
    rows = data.items.index.get_indexer(items)
    query = _without(search.query(), rows)
    unrated = np.ones(len(data.items), bool)
    unrated[query.items] = False
    query = replace(query, candidates=np.flatnonzero(unrated), memory=None, step=0)
    query = replace(query, novelty=query.novelty if model.has_novelty else 0.0)

    taste = profile(search)
    favoured = taste.index[taste > 0].tolist()
    tags = [[tag for tag in favoured if tag in own] for own in data.items.tags.iloc[rows]]
    because = [labels(data, near[:MOST_ITEMS]) for near in _near(model, query, rows)]
    popular = _popular(model, query, rows) & np.array([not near for near in because], bool)
    columns = {"tags": [own[:MOST_TAGS] for own in tags], "because": because, "popular": popular}
    return pd.DataFrame(columns, items)


def in_words(tags: Sequence[str], because: Sequence[str], popular: bool) -> str:
    """A row of `reasons`, as sentences."""
    said = [f"Near {' and '.join(because)}."] if because else []
    if popular:
        said.append("Popular with everyone.")
    if tags:
        said.append(f"You like {', '.join(tags)}.")
    return " ".join(said)


def _near(model: Model, query: Query, rows: np.ndarray) -> list[np.ndarray]:
    """For each of `rows`, the liked items that are like it and moved it up, the nearest first."""
    liked = query.items[query.ratings >= model.data.liked]
    likeness = likeness_of(model.data).between(rows, liked)
    is_near = likeness >= NEAR
    nearest_first = np.argsort(-likeness.max(axis=0, initial=0), kind="stable")
    tried = nearest_first[likeness.max(axis=0, initial=0)[nearest_first] >= NEAR][:MOST_TRIALS]

    moved_up = np.zeros(likeness.shape, bool)
    if len(tried):
        trials = [query, *(_without(query, liked[[column]]) for column in tried)]
        now, *without = (_places(model, trial, rows) for trial in trials)
        moved_up[:, tried] = np.column_stack([now < places for places in without])
    orders = np.argsort(-likeness, axis=1, kind="stable")
    return [liked[order[ok[order]]] for order, ok in zip(orders, is_near & moved_up, strict=True)]


def _popular(model: Model, query: Query, rows: np.ndarray) -> np.ndarray:
    """Which of `rows` are among the most liked items, and at the top with no history."""
    data = model.data
    likes = np.bincount(data.item_codes[data.stars >= data.liked], minlength=len(data.items))
    most = min(max(10, POPULAR * len(likes)), len(likes) / 4, 50)
    is_much_liked = np.array([(likes >= likes[row]).sum() <= most for row in rows], bool)
    if not is_much_liked.any():
        return is_much_liked
    anyone = replace(_without(query, query.items), user=None, shown=query.shown[:0])
    return is_much_liked & (_places(model, anyone, rows) <= most)


def _places(model: Model, query: Query, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, how many candidates score at least as high."""
    scores = model.rank([query])[0].scores
    own = scores[query.candidates.searchsorted(rows)]
    return np.array([(scores >= score).sum() for score in own], int)


def _without(query: Query, items: np.ndarray) -> Query:
    """As if these `items` had been neither rated nor shown."""
    kept = ~np.isin(query.items, items)
    history = {name: getattr(query, name)[kept] for name in ("items", "ratings", "times")}
    return replace(query, **history, shown=query.shown[~np.isin(query.shown, items)])
