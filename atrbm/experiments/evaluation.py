"""The task behind every table: fit one model, ask it for lists, and score each list."""

from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter, process_time

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.experiments import cost, metrics, remarks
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
        """A row for each list. What concerns the model as a whole is in the frame's `attrs`."""
        model, fit_seconds = self._fit()
        uncalled = remarks.watch_overrides(model.best if isinstance(model, Tuned) else model)
        columns = ["panel", "user", "run", "generation", *METRICS, "sampled", "seconds", "items"]
        frame = pd.DataFrame(list(self._rows(model)), columns=columns)
        frame = frame.astype({"sampled": "boolean"})
        frame = frame.assign(fit_seconds=fit_seconds, compile_seconds=model.compile_seconds)
        if self.keep_lists:
            ids = self.data.items.index.to_numpy(object)
            frame["items"] = [ids[shown] for shown in frame["items"]]
        else:
            del frame["items"]
        frame.attrs = {"remarks": model.remarks_on_run(), "uncalled": sorted(uncalled)}
        if isinstance(model, Tuned):
            frame.attrs["trials"] = model.trials.to_dict("records")
        return frame

    def on_gpu(self) -> bool:
        """Whether the task trains its RBMs on a GPU."""
        return self.backend == "cupy"

    def seconds(self) -> float:
        """An estimate of the task's time."""
        everyone = [user for users in self.panels.values() for user in users]
        counts = np.bincount(self.data.user_codes)[self.data.users.get_indexer(everyone)]
        lists = cost.of_cases([self.model], self.protocol, self.data, counts).sum()
        return len(self.runs) * lists + cost.of_fit(self.model, self.protocol, self.data)

    def _fit(self) -> tuple[Model, float]:
        """The model, fitted on the training ratings, and the time that this took."""
        protocol = self.protocol
        seed = derive(protocol.seed, self.runs[0]) // 2  # some libraries take only 31 bits
        model = self.model.for_run(protocol.settings, seed, self.backend)
        everyone = [user for users in self.panels.values() for user in users]
        train = protocol.training_data(self.data, everyone)
        start = _clock(model)
        model.fit(train)
        return model, 0.0 if model.learns_from == "nothing" else _clock(model) - start

    def _rows(self, model: Model) -> Iterator[tuple]:
        """A row for each user, run and generation. `sampled` is None unless the model searches."""
        known: dict = {}
        for panel, users in self.panels.items():
            for cases in self.protocol.batches(self.data, users, self.runs, self.backend):
                start = _clock(model)
                for generation, rankings in enumerate(generations(model, cases), 1):
                    seconds = (_clock(model) - start) / len(cases)
                    for case, ranking in zip(cases, rankings, strict=True):
                        top = ranking.top(self.protocol.settings.top_n)
                        which = panel, case.known.user, case.run, generation
                        shown = case.known.candidates[top] if self.keep_lists else None
                        sampled = model.samples_for(case.known) if model.searching else None
                        scores = self._scores(case, ranking, top, known)
                        yield *which, *scores, sampled, seconds, shown
                    start = _clock(model)

    def _scores(self, case: Case, ranking: Ranking, top: np.ndarray, known: dict) -> list[float]:
        """The METRICS of one answer. The same hits come often, so their scores are `known`."""
        settings, hits = self.protocol.settings, case.liked[top]
        n, liked = settings.top_n, int(np.count_nonzero(case.liked)) + case.out_of_reach
        key = hits.tobytes(), liked
        if key not in known:
            known[key] = (
                metrics.hit_ratio(hits, liked),
                metrics.average_precision(hits, min(n, liked) if settings.ap == "liked" else None),
                metrics.precision(hits, n),
                metrics.ndcg(hits, liked, n),
            )
        rmse = metrics.rmse(ranking.stars if self.data.kind == "stars" else None, case.ratings)
        return [rmse, *known[key], metrics.auc(ranking.scores, case.liked)]


def _clock(model: Model) -> float:
    """Seconds of one thread, without compiling."""
    now = perf_counter() if THREADS.get() == 1 else process_time()  # the latter adds threads up
    return now - model.compile_seconds
