"""A top list for one person, from the titles that they name."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from atrbm.data import Dataset
from atrbm.data.dataset import check_dataset
from atrbm.data.ids import as_text
from atrbm.errors import AtrbmError
from atrbm.search.history import read_history
from atrbm.search.reasons import reasons
from atrbm.search.session import Search
from atrbm.search.steering import Steering
from atrbm.search.titles import Match, Titles

MOST_CONFIRMED = 20  # of a longer file, only the guesses and the misses are listed


class UnsureTitles(UserWarning):
    """Some titles were guessed, or not found."""


def recommend(
    data: Dataset,
    user: str | None = None,
    like: Sequence[str] = (),
    model: Any = "hybrid",
    n: int = 10,
    *,
    dislike: Sequence[str] = (),
    history: str | Path | None = None,
    only: Iterable[str] = (),
    without: Iterable[str] = (),
    novelty: float = 0.0,
) -> pd.DataFrame:
    """The best unrated items for a user of the data, for some titles, or for both.

    Parameters:
        data: a `Dataset`.
        user: a user's id in the data; by default nobody.
        like, dislike: titles that get the top rating, and the lowest.
        model: anything that `make_model` takes; by default "hybrid".
        n: how many items; by default 10.
        history: a file of one person's ratings, by title and year. `like` and `dislike` go first.
        only, without, novelty: as for `Search`.

    Columns: item_id, title, score; as text the `tags` and the liked titles (`because`) behind each;
    and whether it is there for being `popular`. `attrs["notes"]` says what each title was taken
    for. Guesses and titles that were not found also raise a warning.
    """
    check_dataset(data)
    steering = Steering.of(data, only, without, novelty)
    rated, notes = _rated(data, _texts(like), _texts(dislike), history)
    matches = [match for match, _ in rated]
    ratings = {match.item: rating for match, rating in rated if match.item is not None}
    if (matches or history) and not ratings and user is None:
        found = "; ".join(map(str, matches[:3])) or notes[0]
        raise AtrbmError(f"none of the titles is in {data.name} ({found})")
    if unsure := [str(match) for match in matches if not match.is_sure]:
        warnings.warn("\n".join(unsure), UnsureTitles, stacklevel=2)

    search = Search(model, user=user, data=data, **vars(steering))
    search.tell(ratings)
    page = search.ask(n)
    why = reasons(search, page.item_id)
    page["tags"] = [", ".join(tags) for tags in why.tags]
    page["because"] = ["; ".join(titles) for titles in why.because]
    page["popular"] = why.popular.to_numpy(bool)
    page.attrs["notes"] = notes
    return page


def _rated(
    data: Dataset, like: list[str], dislike: list[str], history: str | Path | None
) -> tuple[list[tuple[Match, float]], list[str]]:
    """Each title's match and rating, the later ones going first; and what to tell the person."""
    rows, notes = pd.DataFrame(), []
    if history is not None:
        rows, said = read_history(history, data)
        notes.append(said)
    if not (like or dislike or len(rows)):
        return [], notes
    titles, (lowest, top) = Titles(data), data.scale
    listed = [(titles.match_listed(row.title, row.year), row.rating) for row in rows.itertuples()]
    likes, dislikes = list(map(titles.match, like)), list(map(titles.match, dislike))
    notes += [str(m) for m, _ in listed if len(listed) <= MOST_CONFIRMED or not m.is_sure]
    if listed:
        found = sum(match.item is not None for match, _ in listed)
        notes.append(f"Found in {data.name}: {found:,} of those {len(listed):,}.")
    notes += map(str, likes + dislikes)
    for match in likes:
        if match.item is not None and match.item in [other.item for other in dislikes]:
            raise AtrbmError(f"{match.title!r} is both liked and disliked")
    return listed + [(match, top) for match in likes] + [
        (match, lowest) for match in dislikes
    ], notes


def _texts(titles: Sequence[str] | None) -> list[str]:
    return (
        [titles]
        if isinstance(titles, str)
        else []
        if titles is None
        else list(map(as_text, titles))
    )
