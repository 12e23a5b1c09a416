"""Why Table II's printed numbers are what they are: what reproduces, and what does not."""

from typing import Any

from atrbm.experiments.paper import PaperTable
from atrbm.experiments.summary import by_user
from atrbm.report import words
from atrbm.report.tables import Table

BASELINES = ["Popularity", "BPRMF", "ConvMF", "ATRank"]
NEAR = 0.05


class Explained:
    """Table II on one data set for which the paper prints figures."""

    def __init__(self, table2: PaperTable, dataset: str):
        self.dataset = dataset
        self.measured, self.printed = (
            rows[rows.dataset == dataset].set_index("algorithm")
            for rows in (table2.rows, table2.printed)
        )
        self.by_user = by_user(table2.scores[table2.scores.dataset == dataset], "HR")
        self.top_user = self.by_user.AtRBM.fillna(0).idxmax()
        self.others = self.by_user.drop(self.top_user).mean()
        in_both = self.measured.index.intersection(self.printed.index, sort=False)
        self.ratios = self.printed.HR[in_both] / self.measured.HR[in_both]

    @classmethod
    def of(cls, table2: PaperTable) -> list[Explained]:
        """One for each data set on which AtRBM was run, and is printed."""
        measured = set(table2.rows.dataset[table2.rows.algorithm == "AtRBM"])
        return [cls(table2, name) for name in table2.printed.dataset.unique() if name in measured]

    def table(self) -> Table:
        """Each row's HR and RMSE, printed and measured."""
        rows: list[Any] = []
        for name, ratio in self.ratios.items():
            hits = [self.printed.HR[name], self.measured.HR[name], self.others[name]]
            errors = [self.printed.RMSE[name], self.measured.RMSE[name]]
            cells = [words.number(value, 4) for value in hits] + [words.number(ratio, 2)]
            rows.append([name, *cells, *(words.number(value, 3) for value in errors)])
        header = ["Algorithm", "printed", "measured", f"without user {self.top_user}"]
        header += ["printed ÷ measured", "printed", "measured"]
        groups = ["", "HR", "HR", "HR", "HR", "RMSE", "RMSE"]
        title = f"What reproduces of Table II on {self.dataset}"
        return Table(title, header, rows, self.sentences(), groups)

    def sentences(self) -> list[str]:
        """What the table shows."""
        near, hits = list(self.ratios.index[(self.ratios - 1).abs() < NEAR]), self.by_user.AtRBM
        said = [
            f"The printed HR is within {NEAR:.0%} of ours for {words.series(near) or 'no row'}.",
            f"User {self.top_user}, one of {len(hits)}, supplies {hits.max() / hits.sum():.0%} of "
            "AtRBM's measured HR.",
        ]
        baselines = [name for name in BASELINES if name in self.measured.index]
        if baselines and "Random" in self.measured.index:
            for kind, rows in (("Printed", self.printed), ("Measured", self.measured)):
                lifts, errors = rows.HR / rows.HR["Random"], rows.RMSE[baselines]
                said.append(
                    f"{kind}: AtRBM has {lifts['AtRBM']:.1f} times Random's HR. "
                    f"{words.series(baselines)} have {lifts[baselines].min():.1f} to "
                    f"{lifts[baselines].max():.1f} times, and an RMSE of {errors.min():.1f} to "
                    f"{errors.max():.1f} stars."
                )
        return said
