"""The interactive loop: a model shows a page, a person rates some of it, and so on."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from atrbm import files, keys
from atrbm.data import Dataset
from atrbm.data.dataset import check_dataset
from atrbm.data.ids import as_id
from atrbm.errors import AtrbmError, Occupied
from atrbm.models.interface import Model, Query, check_fitted
from atrbm.models.registry import label, make_model
from atrbm.parameters import checked
from atrbm.search import saved
from atrbm.search.saved import Asked, Told
from atrbm.search.steering import Steering


class Search:
    """One person's search with any model. A variant of `AtRBM` drives Algorithm 1.

    Parameters:
        model: a fitted model; or, with `data`, anything that `make_model` takes.
        history: item ids with their ratings, oldest first; by default none.
        candidates: the ids of the items that may be shown; by default the whole catalogue.
        seed: 0. It breaks ties and drives sampling.
        user: a user of the data, whose ratings are then the default history.
        data: a `Dataset` to fit the model to first.
        shortlist: ids. It filters too, and asks which of these the person would rate highest.
        only, without: tags. An item needs one of the first, if given, and none of the second.
        novelty: from 0, the default, to 1, where `hybrid` shows far less known items.

    The state is the log of pages and answers. What a model remembers between pages is rebuilt by
    replaying that log, so undoing, resuming and changing the model are exact.
    """

    def __init__(
        self,
        model: Any,
        history: Mapping[str, float] | None = None,
        candidates: Iterable[str] | None = None,
        seed: int = 0,
        user: str | None = None,
        *,
        data: Dataset | None = None,
        shortlist: Iterable[str] | None = None,
        only: Iterable[str] = (),
        without: Iterable[str] = (),
        novelty: float = 0.0,
    ):
        self.seed, self.user = checked("seed", seed, int), None if user is None else as_id(user)
        if data is not None:
            model = make_model(model, seed=abs(self.seed)).for_search().fit(data)
        self._model = _searching(model)
        self.data = data = model.data
        check_dataset(data)
        self._known_rows: dict[str, int] = {}
        self._key = keys.derive(self.seed, self.user, "search")

        own = self._own_ratings()
        self._times = dict(zip(own.item_id, own.timestamp, strict=True))
        self._now = data.ratings.timestamp.max() if len(data.ratings) else 0
        if history is None:
            history = dict(zip(own.item_id, own.rating, strict=True))
        self._start = self._checked(history)

        self.candidates, self.shortlist = (
            _ids(candidates, "candidates"),
            _ids(shortlist, "shortlist"),
        )
        pool = np.arange(len(data.items))
        for listed in (self.candidates, self.shortlist):
            pool = pool if listed is None else np.intersect1d(pool, self._rows(listed))
        self._pool = pool[np.argsort(keys.lottery(self._key, data.item_hashes[pool]))]
        self._steering = Steering()
        self.steer(only=only, without=without, novelty=novelty)

        self._log: list[Asked | Told] = []
        self._memories: list[Any] = [None]  # the model's memory after 0, 1, … pages
        self._written: dict[Path, bytes] = {}  # files that this search may replace

    @property
    def model(self) -> Model:
        """Assign another model, fitted to the same items, to carry on with that one."""
        return self._model

    @model.setter
    def model(self, model: Model) -> None:
        model = _searching(model)
        if not model.data.items.index.equals(self.data.items.index):
            raise AtrbmError("the new model was fitted to other items than this search")
        _check_novelty(model, self.novelty)
        self._model, self._memories = model, [None]

    @property
    def only(self) -> list[str]:
        """The tags of which an item needs one; none if any item will do."""
        return list(self._steering.only)

    @property
    def without(self) -> list[str]:
        """The tags that keep an item out."""
        return list(self._steering.without)

    @property
    def novelty(self) -> float:
        """From 0 to 1."""
        return self._steering.novelty

    def steer(
        self,
        *,
        only: Iterable[str] | None = None,
        without: Iterable[str] | None = None,
        novelty: float | None = None,
    ) -> None:
        """Change `only`, `without` or `novelty` from the next page on. What is not given stays."""
        steering = Steering.of(
            self.data,
            self.only if only is None else only,
            self.without if without is None else without,
            self.novelty if novelty is None else novelty,
        )
        _check_novelty(self._model, steering.novelty)
        self._steering = steering

    @property
    def history(self) -> dict[str, float]:
        """Every rating so far, oldest first."""
        return self._history(self._log)

    @property
    def shown(self) -> list[str]:
        """Every item shown so far, in order."""
        return [item for page in _pages(self._log) for item in page.scores]

    @property
    def rounds(self) -> int:
        """How many pages were shown."""
        return len(_pages(self._log))

    @property
    def remaining(self) -> int:
        """How many items can still be shown."""
        return len(self._query(self._log, self._steering).candidates)

    @property
    def answered(self) -> bool:
        """Whether the latest step was `tell`."""
        return bool(self._log) and isinstance(self._log[-1], Told)

    @property
    def page(self) -> pd.DataFrame:
        """The latest page again; empty before the first."""
        pages = _pages(self._log)
        return self._frame(pages[-1].scores if pages else {})

    @property
    def page_model(self) -> str | None:
        """The class of the model that made the latest page; None before the first."""
        pages = _pages(self._log)
        return pages[-1].model if pages else None

    def query(self, n: int = 10) -> Query:
        """What the model would be asked for the next page, of `n` items."""
        self._replay()
        return self._query(self._log, self._steering, n, self._memories[-1])

    def ask(self, n: int = 10) -> pd.DataFrame:
        """The next `n` items: item_id, title and score, best first. Empty once the pool is."""
        if isinstance(n, bool) or not isinstance(n, int | np.integer) or n < 1:
            raise AtrbmError(f"a page needs a positive whole number of items, not {n!r}")
        query = self.query(int(n))
        if not len(query.candidates):
            return self._frame({})
        (ranking,) = self._model.rank([query])
        best = ranking.top(query.count)
        items = self.data.items.index[query.candidates[best]]
        scores = dict(zip(items, ranking.scores[best].tolist(), strict=True))
        self._log.append(Asked(int(n), scores, type(self._model).__name__, self._steering))
        self._memories.append(ranking.memory)
        return self._frame(scores)

    def tell(self, ratings: Mapping[str, float]) -> None:
        """Give `ratings` by item id, of items shown or not. A second rating replaces the first."""
        self._log.append(Told(self._checked(ratings)))

    def forget(self, item: str) -> None:
        """Remove every rating of this `item`, as if it had never been told."""
        item = as_id(item)
        if item not in self.history:
            raise AtrbmError(f"item {item!r} has no rating to remove")

        def others(ratings: dict[str, float]) -> dict[str, float]:
            return {other: rating for other, rating in ratings.items() if other != item}

        self._start, self._memories = others(self._start), [None]
        self._log = [Told(others(e.ratings)) if isinstance(e, Told) else e for e in self._log]

    def back(self) -> None:
        """Take back the latest page, and keep every rating."""
        pages = [at for at, event in enumerate(self._log) if isinstance(event, Asked)]
        if not pages:
            raise AtrbmError("there is no page to take back")
        del self._log[pages[-1]]
        del self._memories[self.rounds + 1 :]

    def undo(self) -> dict[str, float]:
        """Take back the latest page and the answer that led to it; returns that answer.

        Straight after `tell`, only that answer is taken back.
        """
        if not self._log:
            raise AtrbmError("there is nothing to undo")
        event = self._log.pop()
        if isinstance(event, Asked) and self.answered:
            event = self._log.pop()
        del self._memories[self.rounds + 1 :]
        return dict(event.ratings) if isinstance(event, Told) else {}

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the search to `path` as JSON, whole or not at all.

        An existing file is replaced only if this search wrote or loaded it and nobody has changed
        it since, or with `overwrite`.
        """
        items = list({**self.history, **dict.fromkeys(self.shown)})
        titles = dict(zip(items, self._titles(items), strict=True))
        text = saved.Saved(
            self.data.name, type(self._model).__name__, self.seed, self.user,
            self.candidates, self.shortlist, self._steering, self._start, self._log, titles,
        ).to_json()  # fmt: skip
        try:
            file = Path(path).expanduser().resolve()
            if file.exists() and not overwrite and file.read_bytes() != self._written.get(file):
                raise Occupied(
                    f"cannot save to {path}: it holds something else; choose another name, or pass "
                    "overwrite=True"
                )
            files.write_text(file, text)
        except OSError as error:
            raise AtrbmError(f"cannot save to {path}: {error.strerror or error}") from None
        self._written[file] = text.encode()

    @classmethod
    def load(cls, path: str | Path, model: Model) -> Self:
        """Resume the search saved at `path`, with a fitted `model` that may differ from its own."""
        _searching(model)
        file = Path(path).expanduser()
        state = saved.read(file, len(model.data.items))
        try:
            arguments = (state.history, state.candidates, state.seed, state.user)
            search = cls(model, *arguments, shortlist=state.shortlist, **vars(state.steering))
            for event in state.log:
                if isinstance(event, Told):
                    search._checked(event.ratings)
                else:
                    search._rows(event.scores)
            titles = zip(search._titles(state.titles), state.titles.values(), strict=True)
            if sum(now != then for now, then in titles) > len(state.titles) / 2:
                raise AtrbmError("its items have other titles here")
        except AtrbmError as error:
            raise AtrbmError(
                f"{path}, a search of {state.dataset!r}, does not fit {model.data.name!r}: {error}"
            ) from None
        search._log = state.log
        search._written[file.resolve()] = file.read_bytes()
        return search

    def _replay(self) -> None:
        """Bring the model's memory up to the latest page."""
        pages = [(at, event) for at, event in enumerate(self._log) if isinstance(event, Asked)]
        for at, page in pages[len(self._memories) - 1 :]:
            query = self._query(self._log[:at], page.steering, page.count, self._memories[-1])
            self._memories.append(self._model.rank([query])[0].memory)

    def _query(
        self, log: list[Asked | Told], steering: Steering, count: int = 10, memory: Any = None
    ) -> Query:
        history, pages = self._history(log), _pages(log)
        items = self._rows(history)
        shown = self._rows(item for page in pages for item in page.scores)
        free = steering.allows(self.data)
        free[items] = free[shown] = False
        # New ratings date from the end of the data: the clock would make a search unrepeatable.
        times = np.array([self._times.get(item, self._now) for item in history], float)
        return Query(
            items=items,
            ratings=np.array(list(history.values()), float),
            times=np.maximum.accumulate(times),
            candidates=self._pool[free[self._pool]],
            key=self._key,
            user=self.user,
            count=min(count, len(self._pool)),
            step=len(pages),
            memory=memory,
            shown=shown,
            shortlist=self.shortlist is not None,
            novelty=steering.novelty if self._model.has_novelty else 0.0,
        )

    def _history(self, log: list[Asked | Told]) -> dict[str, float]:
        history = dict(self._start)
        for event in log:
            if isinstance(event, Told):
                for item, rating in event.ratings.items():
                    history.pop(item, None)
                    history[item] = rating
        return history

    def _own_ratings(self) -> pd.DataFrame:
        if self.user is None:
            return self.data.ratings.iloc[:0]
        if self.user not in self.data.users:
            raise AtrbmError(f"user {self.user!r} has no ratings in {self.data.name}")
        return self.data.ratings[self.data.user_codes == self.data.users.get_loc(self.user)]

    def _checked(self, ratings: Mapping[str, float]) -> dict[str, float]:
        if not isinstance(ratings, Mapping | pd.Series):
            raise AtrbmError(f"ratings must map item ids to numbers, not {type(ratings).__name__}")
        low, high = self.data.scale
        for item, rating in ratings.items():
            number = isinstance(rating, int | float | np.integer | np.floating)
            if isinstance(rating, bool) or not (number and low <= rating <= high):
                raise AtrbmError(
                    f"item {item!r} needs a rating from {low:g} to {high:g}, not {rating!r:.40}"
                )
        checked = {as_id(item): float(rating) for item, rating in ratings.items()}
        self._rows(checked)
        return checked

    def _rows(self, items: Iterable[str]) -> np.ndarray:
        try:
            return np.array([self._row_of(item) for item in items], np.intp)
        except KeyError as error:
            raise AtrbmError(f"{self.data.name} has no item with the id {error}") from None

    def _row_of(self, item: str) -> int:
        if item not in self._known_rows:  # every round asks for the whole history again
            self._known_rows[item] = self.data.items.index.get_loc(item)
        return self._known_rows[item]

    def _titles(self, items: Iterable[str]) -> list[str]:
        return self.data.items.title.iloc[self._rows(items)].tolist()

    def _frame(self, scores: dict[str, float]) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "item_id": pd.array(list(scores), dtype="str"),
                "title": pd.array(self._titles(scores), dtype="str"),
                "score": np.array(list(scores.values()), float),
            }
        )


def _pages(log: list[Asked | Told]) -> list[Asked]:
    return [event for event in log if isinstance(event, Asked)]


def _ids(items: Iterable[str] | None, name: str) -> list[str] | None:
    if isinstance(items, str) or not isinstance(items, Iterable | None):
        raise AtrbmError(f"{name} must be a list of item ids, not {items!r}")
    return None if items is None else sorted(set(map(as_id, items)))


def _check_novelty(model: Model, novelty: float) -> None:
    if novelty and not model.has_novelty:
        raise AtrbmError(f"{label(model)} cannot honour a novelty above 0; hybrid can")


def _searching(model: Model) -> Model:
    check_fitted(model)
    return model.for_search()
