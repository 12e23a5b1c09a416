"""The tables and figures of the closed-loop experiment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from atrbm.report import style, words
from atrbm.report.forest import forest
from atrbm.report.tables import Bold, Section, Table

TITLES = {
    "history": "Closed-loop search: share of the shown items that the user liked",
    "nothing": "Closed-loop search from no history: share of the shown items that the user liked",
    "ablation": "Ablation of hybrid (ours): without one part, or with an RBM added",
}
OURS = {"hybrid": "hybrid (ours)", "CollaborativeRBM": "CollaborativeRBM (ours)"}
POOLS = ["shortlist", "catalogue"]


def table(summary: pd.DataFrame, kind: str, notes: Sequence[str] = ()) -> Table:
    """One of the tables in `TITLES`."""
    rows: list = []
    for dataset, part in _part(summary, kind).groupby("dataset", sort=False):
        rows.append(Section(f"{dataset} ({words.origin(dataset)}), {part.users.max()} users"))
        cells = {(row.algorithm, row.pool): _cells(row) for row in part.itertuples()}
        for name in part[part.pool == "catalogue"].algorithm:
            both = [cell for pool in POOLS for cell in cells.get((name, pool), ["–", "–"])]
            rows.append([OURS.get(name, name), *both])
    header = ["algorithm", *["liked", "minus hybrid [95%]"] * 2]
    legend = (
        "hybrid is not the paper's model. Intervals are paired by user. * Differs from hybrid "
        "(Wilcoxon over users, Holm, 0.05)."
    )
    if kind != "ablation":
        legend += " Oracle knows the ratings."
    if kind != "ablation" and summary.best_peer.any():
        legend += " † marks the best peer."
    return Table(TITLES[kind], header, rows, [legend, *notes], ["", *np.repeat(POOLS, 2)])


def curves(rounds: pd.DataFrame, start: str) -> Figure:
    """The share liked in each round, for each data set and pool."""
    shown = rounds[(rounds.start == start) & ~rounds.algorithm.str.match("with(?:out)? |Oracle$")]
    datasets = shown.dataset.unique()
    figure, axes = style.subplots(len(datasets), 2, 0.9 + 2.4 * len(datasets), squeeze=False)
    for dataset, row in zip(datasets, axes, strict=True):
        for pool, ax in zip(POOLS, row, strict=True):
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
    datasets = variants.dataset.unique()
    names = variants.groupby("algorithm").effect.mean().sort_values(ascending=False).index.tolist()
    size = 0.5 + 2.6 * len(datasets)
    figure, axes = style.subplots(len(datasets), 2, size, squeeze=False, sharex="col", sharey=True)
    for dataset, row in zip(datasets, axes, strict=True):
        for pool, ax in zip(POOLS, row, strict=True):
            part = variants[(variants.dataset == dataset) & (variants.pool == pool)]
            ax.set_visible(len(part) > 0)
            ax.tick_params(labelleft=ax is row[0] or not row[0].get_visible())
            forest(ax, part.assign(label=part.algorithm), names)
            ax.locator_params("x", nbins=5)
            ax.tick_params(labelbottom=True)
            ax.set(title=f"{dataset}, {pool}", xlabel="measured change in share, 95%")
    style.headline(figure, TITLES["ablation"])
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


def _cells(row: Any) -> list[str]:
    if row.algorithm == "hybrid":
        return [Bold(f"{row.liked:.3f}"), ""]
    dagger, star = "†" if row.best_peer else "", "" if row.verdict == "undecided" else "*"
    return [f"{row.liked:.3f}{dagger}", words.interval(row, 3) + star]
