"""The tables and figures of the closed-loop experiment."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from atrbm.report import style, words
from atrbm.report.forest import data_legend, forest
from atrbm.report.tables import Bold, Section, Table
from atrbm.studies.closed_loop.experiment import MAIN_POOLS, POOLS

TITLES = {
    "history": "Closed-loop search: share of the shown items that the user liked",
    "nothing": "Closed-loop search from no history: share of the shown items that the user liked",
    "ablation": "Ablation of hybrid (ours): without one part, or with an RBM added",
}
OURS = {"hybrid": "hybrid (ours)", "CollaborativeRBM": "CollaborativeRBM (ours)"}


def table(summary: pd.DataFrame, kind: str, notes: Sequence[str] = ()) -> Table:
    """One of the tables in `TITLES`: a row for each algorithm, and a column for each pool."""
    shown, rows = _part(summary, kind), list[Any]()
    pools = [pool for pool in POOLS if pool in set(shown.pool)]
    for dataset, part in shown.groupby("dataset", sort=False):
        users = part.users[part.pool == "catalogue"].max()
        rows.append(Section(f"{dataset} ({words.origin(dataset)}), {users} users"))
        cells = {(row.algorithm, row.pool): _cell(row) for row in part.itertuples()}
        for name in part[part.pool == "catalogue"].algorithm:
            rows.append([OURS.get(name, name), *(cells.get((name, pool), "–") for pool in pools)])
        behind = {row.pool: words.interval(row, 3) for row in part[part.best_peer].itertuples()}
        if behind:
            rows.append(["† minus hybrid [95%]", *(behind.get(pool, "–") for pool in pools)])
    legend = ["hybrid is not the paper's model. * Differs from it (paired, Wilcoxon, Holm, 0.05)."]
    if kind != "ablation":
        legend.append("Oracle knows the ratings.")
    if shown.best_peer.any():
        legend.append("† marks the best peer.")
    if "fans" in pools:
        legend.append(
            "Fans are made up: each names four items with one tag, and the share is that of their "
            "first ten suggestions with the tag; in brackets, for the tag that fares worst."
        )
    return Table(TITLES[kind], ["algorithm", *pools], rows, [" ".join(legend), *notes])


def curves(rounds: pd.DataFrame, start: str) -> Figure:
    """The share liked in each round, for each data set and pool."""
    shown = rounds[(rounds.start == start) & ~rounds.algorithm.str.match("with(?:out)? |Oracle$")]
    datasets = shown.dataset.unique()
    figure, axes = style.subplots(len(datasets), 2, 0.9 + 2.4 * len(datasets), squeeze=False)
    for dataset, row in zip(datasets, axes, strict=True):
        for pool, ax in zip(MAIN_POOLS, row, strict=True):
            part = shown[(shown.dataset == dataset) & (shown.pool == pool)]
            ax.set_visible(len(part) > 0)  # clicks have no shortlist
            for name, line in part.groupby("algorithm", sort=False):
                ours = {"lw": 2.2, "zorder": 3} if name == "hybrid" else {"lw": 1, "ms": 4}
                label = OURS.get(name, name)
                ax.plot(line["round"], line.liked, label=label, **style.look(name), **ours)
                band = (line.liked - line["sem"], line.liked + line["sem"])
                ax.fill_between(
                    line["round"], *band, color=style.look(name)["color"], alpha=0.1, lw=0
                )
            ax.set(title=f"{dataset}, {pool}", xlabel="round", ylabel="measured share liked")
            ax.set_xticks(part["round"].unique())
    handles, labels = axes[0, 1].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
    style.headline(figure, f"{TITLES[start]}, ± one standard error")
    return figure


def ablation(summary: pd.DataFrame) -> Figure:
    """Each variant's paired difference from hybrid."""
    variants = summary[summary.variant]
    pools = [pool for pool in POOLS if pool in set(variants.pool)]
    on_catalogue = variants[variants.pool == "catalogue"].groupby("algorithm").effect.mean()
    names = on_catalogue.sort_values(ascending=False).index.tolist()
    figure, axes = style.subplots(1, len(pools), 4.2, squeeze=False, sharey=True)
    for pool, ax in zip(pools, axes[0], strict=True):
        part = variants[variants.pool == pool]
        forest(ax, part.assign(label=part.algorithm), names, variants.dataset.unique())
        ax.locator_params("x", nbins=2)
        ax.set_title(pool)
    data_legend(figure, axes[0, 0])
    style.headline(figure, "Ablation of hybrid (ours): the measured change in the share, 95%")
    return figure


def findings(summary: pd.DataFrame, with_rbms: bool = False) -> list[str]:
    """For each data set and pool: hybrid against the best peer, and what adding an RBM does."""
    said = []
    for (dataset, pool), part in summary[summary.start == "history"].groupby(
        ["dataset", "pool"], sort=False
    ):
        ours = part.liked[part.algorithm == "hybrid"].item()
        text = (
            f"Searching the {pool} of {dataset}, users like {ours:.1%} of what hybrid (ours) shows."
        )
        if pool == "fans":
            text = f"On {dataset}, {ours:.1%} of what hybrid (ours) shows a tag's fans has the tag."
        for row in part.itertuples():
            verdict = "not clearly different" if row.verdict == "undecided" else row.verdict
            if row.best_peer:
                text += f" The best peer, {row.algorithm}, is {verdict}: {row.liked:.1%}."
            elif with_rbms and row.algorithm.startswith("with "):
                text += f" hybrid {row.algorithm} is {verdict}: {row.liked:.1%}."
        said.append(text)
    return said


def _part(summary: pd.DataFrame, kind: str) -> pd.DataFrame:
    if kind != "ablation":
        return summary[(summary.start == kind) & ~summary.variant]
    rows = summary[summary.start == "history"]
    return rows[rows.variant | (rows.algorithm == "hybrid")]


def _cell(row: Any) -> str:
    text = f"{row.liked:.2f} ({row.least:.2f})" if row.pool == "fans" else f"{row.liked:.3f}"
    if row.algorithm == "hybrid":
        return Bold(text)
    return text + ("†" if row.best_peer else "") + ("" if row.verdict == "undecided" else "*")
