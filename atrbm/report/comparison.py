"""What `atrbm.compare` returns: its numbers, and their table, figure and files."""

import sys
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from atrbm.report import words
from atrbm.report.tables import Bold, Table

DIGITS = {"precision": 3, "RMSE": 3, "HR": 3, "MAP": 3, "nDCG": 3, "coverage": 3, "fame": 1}
PROTOCOLS = {"ranking": "ranking {pool}", "search": "searching {pool} over generations"}
POOLS = {"held_out": "held-out items", "catalogue": "the whole catalogue"}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Models on the same users, each paired against the first.

    Attributes:
        table: a row for each model: algorithm; precision, RMSE, HR, MAP, nDCG, AUC and seconds;
            coverage and fame; effect, low, high, p, p_holm and verdict against the first; users;
            and notes on how the model ran.
        scores: the metrics of every list, by algorithm, user, run and generation. For a search,
            `sampled` says whether it sampled individuals for that list.
        lists: every item shown, with its rank.
        tuning: for tuned models, each setting's validation score and the share of fits choosing it.
        record: versions, settings, seeds, data digest and hardware.
    """

    table: pd.DataFrame
    scores: pd.DataFrame
    lists: pd.DataFrame
    tuning: pd.DataFrame
    record: dict[str, Any]

    def figure(self) -> Any:
        """Each model's difference in precision from the first, as a Matplotlib figure."""
        from atrbm.report import forest, style

        others = self.table[1:]
        labels = [f"{row.algorithm}: {row.verdict}" for row in others.itertuples()]
        labels = [textwrap.fill(label, 48) for label in labels]
        figure, ax = style.subplots(height=1.3 + 0.35 * len(others))
        forest.forest(ax, others.assign(label=labels, dataset=self._data))
        first = textwrap.shorten(self.table.algorithm.iloc[0], 40, placeholder=" …")
        ax.set_xlabel(f"precision@{self.record['top_n']} minus that of {first}, with 95% interval")
        style.headline(figure, self._title)
        return figure

    def latex(self, caption: str | None = None, label: str = "tab:comparison") -> str:
        """The table as a float that needs only booktabs.

        Parameters:
            caption: plain text; by default it names the data, the protocol and the users.
            label: for `\\ref`.
        """
        return self._table(caption, label).latex()

    def save(
        self,
        out: str | Path,
        name: str = "comparison",
        *,
        caption: str | None = None,
        label: str | None = None,
        lists: bool = False,
    ) -> None:
        """Write CSV, Markdown, HTML, LaTeX, the figure and the record. Only an earlier save of
        the same results is overwritten; other files are set aside in `earlier/`.

        Parameters:
            out: a folder.
            name: the start of each file's name.
            caption, label: as for `latex`. The label is by default `tab:NAME`.
            lists: True also writes every list, as `NAME_lists.csv`.
        """
        from matplotlib import pyplot

        from atrbm.report import folder

        figure = self.figure()
        pyplot.close(figure)
        results = {name: [self.table, self._table(caption, label or f"tab:{name}"), figure]}
        if len(self.tuning):
            results[f"{name}_tuning"] = [self.tuning]
        if lists:
            results[f"{name}_lists"] = [self.lists]
        for line in folder.save(Path(out), results, self.record, record=f"{name}_record.json"):
            print(line, file=sys.stderr)

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        return "\n".join(table.html() for table in self._tables())

    @property
    def _data(self) -> str:
        return next(iter(self.record["data"]))

    @property
    def _title(self) -> str:
        record, runs = self.record, words.counted(self.record["n_runs"], "run")
        protocol = PROTOCOLS[record["protocol"]].format(pool=POOLS[record["pool"]])
        origin = words.origin(self._data)
        return f"{self._data}, {protocol}: {record['evaluated']}, {runs} ({origin})"

    def _tables(self) -> list[Table]:
        if self.tuning.empty:
            return [self._table()]
        tuning = self.tuning.assign(chosen=self.tuning.chosen.map("{:.0%}".format))
        note = "The score is precision on a validation part of the training ratings."
        header = ["Model", "Setting", "Score", "Chosen in fits"]
        return [self._table(), replace(Table.of("Tuning", tuning, [note], 4), header=header)]

    def _table(self, caption: str | None = None, label: str = "") -> Table:
        rows = []
        for row in self.table.itertuples():
            cells = [words.number(getattr(row, name), digits) for name, digits in DIGITS.items()]
            verdict = Bold(row.verdict) if row.verdict in ("better", "worse") else row.verdict
            rows.append([row.algorithm, cells[0], words.interval(row), verdict, *cells[1:]])
        first, users = self.table.algorithm.iloc[0], self.table.users.iloc[0]
        notes = [
            f"Effect: precision minus that of {first}, paired by user, with a bootstrap interval. "
            "A verdict needs both the interval and Wilcoxon's test at 0.05 with Holm's adjustment. "
            "Coverage: the share of all items that one run shows. Fame: a shown item's mean number "
            "of training ratings."
        ]
        tests = len(self.table) - 1
        if tests * 2 / 2 ** min(int(users), 64) >= 0.05:  # the least p of Wilcoxon's, adjusted
            notes.append(f"With {words.counted(users, 'user')}, the test cannot reach 0.05.")
        with_likes = self.scores.user[self.scores.HR.notna()].nunique()
        if with_likes < users:
            notes.append(f"HR and nDCG are of the {with_likes} users who like a held-out item.")
        if self.record["notes"]:
            notes.append(" ".join(self.record["notes"]))
        header = ["Model", f"Precision@{self.record['top_n']}", "Effect [95%]", "Verdict"]
        header += ["RMSE", "HR", "MAP", "nDCG", "Coverage", "Fame"]
        return Table(caption or self._title, header, rows, notes, label=label)
