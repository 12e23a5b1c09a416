"""Notebook 07's tables, sentences and plots."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from atrbm.report import style, words
from atrbm.report.forest import data_legend, forest
from atrbm.report.paper_tables import users_notes
from atrbm.report.tables import Bold, Section, Table

METRICS = ["RMSE", "HR", "MAP", "precision", "nDCG", "AUC", "seconds"]


def verdict_table(verdicts: pd.DataFrame, top_n: int, notes: list[str]) -> Table:
    """A row for each claim and data set."""
    rows: list[Any] = []
    for claim, block in verdicts.groupby("claim", sort=False):
        rows.append(Section(claim))
        for row in block.itertuples():
            word = row.verdict if row.verdict == "undecided" else Bold(row.verdict)
            effect = words.interval(row) if row.metric == "precision" else _speed(row)
            rows.append([row.dataset, word, effect, row.rival, str(row.users)])
    legend = (
        f"Effects are differences in precision@{top_n}, user by user, and a positive one favours "
        "the claim. A verdict needs both the interval and a Holm-adjusted p below 0.05. Of several "
        "rivals, the least favourable is shown, and a claim holds only if all of them were run."
    )
    header = ["Claim, and data set", "Verdict", "Effect [95%]", "Against", "Users"]
    return Table("The paper's claims, as measured", header, rows, [legend, *notes])


def findings(verdicts: pd.DataFrame) -> list[str]:
    """For the report: the claims that were decided, and how many were not."""
    said = []
    for (claim, verdict), rows in verdicts.groupby(["claim", "verdict"], sort=False):
        if verdict != "undecided":
            number, _, text = claim.partition(". ")
            said.append(f"Claim {number} ({text}) {verdict} on {words.series(list(rows.dataset))}.")
    if undecided := (verdicts.verdict == "undecided").sum():
        said.append(f"Undecided: {undecided} of {words.counted(len(verdicts), 'verdict')}.")
    return said


def sentences(verdicts: pd.DataFrame, top_n: int) -> list[str]:
    """One sentence for each verdict."""
    said = []
    for row in verdicts.itertuples():
        if row.metric == "precision":
            size, low, high = (words.signed(100 * x, 2) for x in (row.effect, row.low, row.high))
            measure = (
                f"{size} liked items in 100 shown ({low} to {high}), "
                f"{row.subject} against {row.rival}, in lists of {top_n}"
            )
        else:
            measure = f"against {row.rival}, {row.subject} is {_speed(row)}"
        said.append(f"{row.claim}: {row.verdict} on {row.dataset} ({row.users} users); {measure}.")
    return said


def all_users_table(rows: pd.DataFrame, title: str, against: pd.DataFrame | None = None) -> Table:
    """Mean scores by algorithm and, if given, each one's paired difference from AtRBM."""
    header, notes, effects = ["Algorithm", "Runs", *METRICS], [], {}
    if against is not None and len(against):
        header.append("precision − AtRBM's [95%]")
        notes.append("* Differs from AtRBM (Wilcoxon over users, Holm, 0.05).")
        for row in against[against.metric == "precision"].itertuples():
            star = "" if row.verdict == "undecided" else "*"
            effects[row.dataset, row.algorithm] = words.interval(row) + star
    body: list[Any] = []
    for dataset, block in rows.groupby("dataset", sort=False):
        body.append(Section(f"{dataset}: {block.users.max()} users"))
        for cells in Table.of("", block[["algorithm", "runs", *METRICS]]).rows:
            body.append([*cells, effects.get((dataset, cells[0]), "–")] if effects else cells)
    if len(rows):
        notes += [*users_notes(rows, ("nDCG",)), "AUC is of the users who like some and not all."]
    return Table(title, header, body, notes)


def _speed(row: Any) -> str:
    return words.times(row, more="fast", less="slow")


def comparison_plot(comparisons: pd.DataFrame, top_n: int) -> Figure:
    """Every pair behind claims 1–5."""
    pairs = comparisons[comparisons.metric == "precision"]
    labels = [f"{r.claim.split()[0]} {r.subject} − {r.rival}" for r in pairs.itertuples()]
    figure, ax = style.subplots(height=4.4)
    forest(ax, pairs.assign(label=labels))
    ax.set_xlabel(f"difference in precision@{top_n}, with its 95% interval")
    data_legend(figure, ax)
    style.headline(figure, "The paper's claims, as measured: right of the line favours the claim")
    return figure


def readings_plot(effects: pd.DataFrame) -> Figure:
    """The forest plot of the main effects under each reading."""
    figure, axes = style.subplots(2, 3, height=8.6, sharey=True)
    panels = effects.groupby(["comparison", "metric"], sort=False)
    for ax, ((name, metric), part) in zip(axes.flat, panels, strict=False):
        forest(ax, part.assign(label=part.reading), datasets=effects.dataset.unique())
        if metric == "RMSE" and part.effect.notna().any():  # raw scores are off any scale
            near = part[part.reading != "baseline_stars = raw"]
            reach = 1.1 * max(near.low.abs().max(), near.high.abs().max(), 0.1)
            ax.set_xlim(-reach, reach)
            for reading, far in part[part.effect > reach].groupby("reading"):
                y = list(part.reading.unique()).index(reading)
                text = far.effect.map("{:.1f}".format)
                ax.text(reach, y, f"{', '.join(text)} →", ha="right", va="center", size=8)
        ax.set_title(name, size=8.5)
        ax.set_xlabel(metric)
        ax.locator_params(axis="x", nbins=4)
    data_legend(figure, axes[0, 0])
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
    title = "Measured on random samples of ten users: the middle 50% and 95%"
    if set(datasets) & set(printed.dataset):
        title += ". Stars: as printed"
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
