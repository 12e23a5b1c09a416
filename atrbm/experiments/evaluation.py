"""The task behind every table: fit one model, ask it for lists, and score each list."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter, process_time

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.experiments import metrics
from atrbm.experiments.runner import Task
from atrbm.keys import derive
from atrbm.models.interface import Model, Ranking
from atrbm.models.splits import Case, Protocol, generations
from atrbm.models.tuning import Tuned
from atrbm.rbm.many import THREADS

METRICS = ["RMSE", "HR", "MAP", "precision", "nDCG", "AUC"]


@dataclass(frozen=True)
class Evaluation(Task):
    """One fit of `model`, scored on each panel's users in each of `runs`."""

    data: Dataset
    protocol: Protocol
    model: Model
    panels: dict[str, list[str]]  # a choice of users → their ids
    runs: list[int]
    backend: str = "numpy"
    keep_lists: bool = False

    def run(self) -> pd.DataFrame:
        """A row for each list. A tuned model's trials are in the frame's `attrs`."""
        protocol = self.protocol
        seed = derive(protocol.seed, self.runs[0]) // 2  # some libraries take only 31 bits
        model = self.model.for_run(protocol.settings, seed, self.backend)
        everyone = [user for users in self.panels.values() for user in users]
        train = protocol.training_data(self.data, everyone)
        start = _clock(model)
        model.fit(train)
        fit_seconds = 0.0 if model.learns_from == "nothing" else _clock(model) - start

        rows = []
        for panel, users in self.panels.items():
            for cases in protocol.batches(self.data, users, self.runs):
                rows += [(panel, *row) for row in self._rows(model, cases)]
        columns = ["panel", "user", "run", "generation", *METRICS, "seconds", "items"]
        frame = pd.DataFrame(rows, columns=columns)
        frame = frame.assign(fit_seconds=fit_seconds, compile_seconds=model.compile_seconds)
        if self.keep_lists:
            ids = self.data.items.index.to_numpy(object)
            frame["items"] = [ids[shown] for shown in frame["items"]]
        else:
            del frame["items"]
        if isinstance(model, Tuned):
            frame.attrs["trials"] = model.trials.to_dict("records")
        return frame

    def _rows(self, model: Model, cases: Sequence[Case]) -> Iterator[tuple]:
        start = _clock(model)
        for generation, rankings in enumerate(generations(model, cases), 1):
            seconds = (_clock(model) - start) / len(cases)
            for case, ranking in zip(cases, rankings, strict=True):
                top = ranking.top(self.protocol.settings.top_n)
                scores, shown = self._scores(case, ranking, top), case.known.candidates[top]
                yield case.known.user, case.run, generation, *scores, seconds, shown
            start = _clock(model)

    def _scores(self, case: Case, ranking: Ranking, top: np.ndarray) -> list[float]:
        """The METRICS of one answer."""
        settings, hits, liked = self.protocol.settings, case.liked[top], int(case.liked.sum())
        n = settings.top_n
        return [
            metrics.rmse(ranking.stars if self.data.kind == "stars" else None, case.ratings),
            metrics.hit_ratio(hits, liked),
            metrics.average_precision(hits, min(n, liked) if settings.ap == "liked" else None),
            metrics.precision(hits, n),
            metrics.ndcg(hits, liked, n),
            metrics.auc(ranking.scores, case.liked),
        ]


def _clock(model: Model) -> float:
    """Seconds of one thread, on a clock that stands still while the model compiles."""
    now = perf_counter() if THREADS.get() == 1 else process_time()  # the latter adds threads up
    return now - model.compile_seconds
