"""Notebook 07's tables, sentences and plots."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from atrbm.report import style
from atrbm.report.tables import Bold, Section, Table

DATA_LOOKS = [(style.BLACK, "o"), (style.SKY, "s"), (style.OLIVE, "^"), (style.WINE, "v")]


def interval(row: Any) -> str:
    form = "+z.4f" if row.high - row.low < 0.004 else "+z.3f"
    return f"{row.effect:{form}} [{row.low:{form}}, {row.high:{form}}]"


def verdict_table(verdicts: pd.DataFrame, top_n: int, notes: list[str]) -> Table:
    rows, last = [], None
    for row in verdicts.itertuples():
        claim, last = (row.claim if row.claim != last else ""), row.claim
        word = row.verdict if row.verdict == "undecided" else Bold(row.verdict)
        rows.append([claim, row.dataset, word, interval(row), row.rival, str(row.users)])
    legend = (
        f"Effects are differences in precision@{top_n}, user by user; claim 6's is log10 of a "
        "ratio of times. A positive effect favours the claim. A verdict needs both the interval "
        "and a Holm-adjusted p below 0.05. Of several rivals, the least favourable is shown."
    )
    header = ["Claim", "Data set", "Verdict", "Effect [95%]", "Against", "Users"]
    return Table("The paper's claims, as measured", header, rows, [legend, *notes])


def sentences(verdicts: pd.DataFrame, top_n: int) -> list[str]:
    """One sentence for each verdict."""
    said = []
    for row in verdicts.itertuples():
        if row.metric == "precision":
            size, low, high = (100 * value for value in (row.effect, row.low, row.high))
            measure = (
                f"{size:+z.2f} liked items in 100 shown ({low:+z.2f} to {high:+z.2f}), "
                f"{row.subject} against {row.rival}, in lists of {top_n}"
            )
        else:
            measure = f"{row.rival} takes {10**row.effect:.1f} times as long as {row.subject}"
        said.append(f"{row.claim}: {row.verdict} on {row.dataset} ({row.users} users); {measure}.")
    return said


def all_users_table(rows: pd.DataFrame, title: str, against: pd.DataFrame | None = None) -> Table:
    """Mean scores by algorithm and, if given, each one's paired difference from AtRBM."""
    metrics = ["RMSE", "HR", "MAP", "precision", "nDCG", "AUC", "seconds"]
    pairs = {} if against is None else {
        (row.dataset, row.algorithm): interval(row) + "*" * (row.verdict != "undecided")
        for row in against[against.metric == "precision"].itertuples()
    }  # fmt: skip
    body: list[Any] = []
    for dataset, block in rows.groupby("dataset", sort=False):
        body.append(Section(f"{dataset}: {block.users.max()} users"))
        for cells in Table.of("", block[["algorithm", "runs", *metrics]]).rows:
            body.append([*cells, *[pairs.get((dataset, cells[0]), "–")] * bool(pairs)])
    header = ["Algorithm", "Runs", *metrics, *["precision − AtRBM's [95%]"] * bool(pairs)]
    notes = ["* Differs from AtRBM (Wilcoxon over users, Holm, 0.05)."] * bool(pairs)
    return Table(title, header, body, notes)


def _forest(ax: Any, effects: pd.DataFrame, labels: pd.Series, datasets: list[str]) -> None:
    """A line for each label, and on it an interval for each data set."""
    order = {label: i for i, label in enumerate(labels.unique())}
    for i in range(0, len(order), 2):
        ax.axhspan(i - 0.5, i + 0.5, color="0.95", lw=0, zorder=0)
    for k, dataset in enumerate(datasets):
        part, (colour, marker) = effects[effects.dataset == dataset], DATA_LOOKS[k % 4]
        y = labels[part.index].map(order) + (k - (len(datasets) - 1) / 2) * 0.7 / len(datasets)
        ax.hlines(y, part.low, part.high, color=colour, lw=1)
        ax.plot(part.effect, y, marker, color=colour, ms=3, label=dataset)
    ax.axvline(0, color=style.GREY, lw=0.8)
    ax.set_yticks(range(len(order)), list(order))
    ax.set_ylim(max(len(order), 1) - 0.5, -0.5)


def _legend(figure: Figure, ax: Any) -> None:
    if (entries := ax.get_legend_handles_labels())[0]:
        figure.legend(*entries, loc="outside lower center", ncols=5, frameon=False)


def comparison_plot(comparisons: pd.DataFrame, top_n: int) -> Figure:
    """Every pair behind claims 1–5."""
    pairs = comparisons[comparisons.metric == "precision"]
    labels = [f"{r.claim.split()[0]} {r.subject} − {r.rival}" for r in pairs.itertuples()]
    figure, ax = style.subplots(height=4.4)
    _forest(ax, pairs, pd.Series(labels, pairs.index), list(pairs.dataset.unique()))
    ax.set_xlabel(f"difference in precision@{top_n}, with its 95% interval")
    _legend(figure, ax)
    style.headline(figure, "The paper's claims, as measured: right of the line favours the claim")
    return figure


def readings_plot(effects: pd.DataFrame) -> Figure:
    """The forest plot of the main effects under each reading."""
    figure, axes = style.subplots(2, 3, height=8.6, sharey=True)
    panels = effects.groupby(["comparison", "metric"], sort=False)
    for ax, ((name, metric), part) in zip(axes.flat, panels, strict=False):
        _forest(ax, part, part.reading, list(effects.dataset.unique()))
        if metric == "RMSE":  # raw scores taken for stars are off any scale: give their number
            near = part[part.reading != "baseline_stars = raw"]
            reach = 1.1 * max(near.low.abs().max(), near.high.abs().max(), 0.1)
            ax.set_xlim(-reach, reach)
            for reading, far in part[part.effect > reach].groupby("reading"):
                y, text = (
                    list(part.reading.unique()).index(reading),
                    far.effect.map("{:.1f}".format),
                )
                ax.text(reach, y, f"{', '.join(text)} →", ha="right", va="center", size=8)
        ax.set_title(name, size=8.5)
        ax.set_xlabel(metric)
        ax.locator_params(axis="x", nbins=4)
    _legend(figure, axes[0, 0])
    style.headline(figure, "Measured effects under each reading, with 95% intervals over users")
    return figure


def spread_plot(draws: pd.DataFrame, printed: pd.DataFrame) -> Figure:
    """Each Table II number over samples of ten users, and the printed value."""
    datasets = list(draws.dataset.unique())
    names = list(draws.algorithm[draws.metric == "MAP"].unique())
    rows = max(len(datasets), 1)
    figure, axes = style.subplots(rows, 3, height=0.7 + 2.3 * rows, sharey=True, squeeze=False)
    paper = printed.set_index(["dataset", "algorithm"])
    for row in draws.itertuples():
        ax = axes[datasets.index(row.dataset), ["RMSE", "HR", "MAP"].index(row.metric)]
        y, colour = names.index(row.algorithm), style.look(row.algorithm)["color"]
        ax.hlines([y, y], [row.low, row.q1], [row.high, row.q3], color=colour, lw=[1, 5])
        ax.plot(paper[row.metric].get((row.dataset, row.algorithm), np.nan), y, "k*", ms=5)
        ax.set(title=row.dataset, xlabel=row.metric)
    axes[0, 0].set_yticks(range(len(names)), names)
    axes[0, 0].invert_yaxis()
    title = "Measured on random samples of ten users: the middle 50% and 95%. Stars: as printed"
    style.headline(figure, title)
    return figure


def simulation_plot(shares: pd.DataFrame, change: pd.DataFrame) -> Figure:
    """When the method works: as tags matter more, and after a change of taste."""
    figure, (left, right) = style.subplots(1, 2, height=3.4)
    for name, part in shares.groupby("algorithm", sort=False):
        look = style.look(name)
        left.plot(part.tag_share, part.precision, label=name, **look)
        left.fill_between(
            part.tag_share, part.low, part.high, color=look["color"], alpha=0.13, lw=0
        )
    left.set(xlabel="share of an opinion that tags explain", ylabel="precision")
    means = change.groupby(["algorithm", "generation", "user"], sort=False).precision.mean()
    for name, part in means.reset_index().groupby("algorithm", sort=False):
        options = {"seed": 0, "n_boot": 300, "mew": 0, "label": name, **style.look(name)}
        sns.lineplot(part, x="generation", y="precision", ax=right, **options)
    right.set_xlabel("generations since the taste changed")
    for ax in (left, right):
        if ax.lines:
            ax.legend(
                frameon=False, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.2), fontsize=7
            )
    style.headline(figure, "Simulated users, with 95% intervals")
    return figure
