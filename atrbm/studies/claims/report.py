"""Notebook 07's tables, sentences and plots."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from atrbm.experiments import remarks
from atrbm.experiments.summary import summarise
from atrbm.report import style, words
from atrbm.report.forest import data_legend, forest
from atrbm.report.paper_tables import users_notes
from atrbm.report.tables import Bold, Section, Table
from atrbm.studies.claims.verdicts import MARGIN, NEGLIGIBLE, RELATIVE_MARGIN

METRICS = ["RMSE", "HR", "MAP", "precision", "nDCG", "AUC", "seconds"]


def verdict_table(verdicts: pd.DataFrame, top_n: int, notes: list[str]) -> Table:
    """A row for each claim and data set."""
    header = ["Claim, and data set", "Verdict", "Effect [95%]", "Against", "Users", "Gain"]
    has_printed = verdicts.printed.notna().any()
    rows: list[Any] = []
    for claim, block in verdicts.groupby("claim", sort=False):
        rows.append(Section(claim))
        for row in block.itertuples():
            effect = words.interval(row) if row.metric == "precision" else _speed(row)
            cells = [row.dataset, _word(row.verdict), effect, row.rival, str(row.users)]
            gains = [row.relative, row.printed] if has_printed else [row.relative]
            rows.append([*cells, *map(words.percent, gains)])
    legend = [
        f"Effects are differences in precision@{top_n}, user by user, and a positive one favours "
        "the claim. Gain is the effect as a share of the rival's precision."
    ]
    if has_printed:
        header.append("Printed gain")
        legend.append("The printed gain is in HR, on the paper's own few users.")
    legend.append(
        "A claim holds if both the interval and a Holm-adjusted p below 0.05 show its gain. It "
        "does not hold if they show a loss, or if no gain is shown and a one-sided test puts it "
        f"under the margin: {MARGIN}, or over a whole catalogue {RELATIVE_MARGIN:.0%} of the "
        "rival's precision. A gain that is shown and under the margin is negligible. The margin "
        "was set after the first results. Of several rivals, the least favourable is shown, and a "
        "claim holds only if all of them were run."
    )
    return Table("The paper's claims, as measured", header, rows, [" ".join(legend), *notes])


def retrial_table(verdicts: pd.DataFrame, notes: list[str]) -> Table:
    """A row for each claim and data set that was tried again, and a column for each condition."""
    conditions = list(verdicts.condition.unique())
    rows: list[Any] = []
    for claim, block in verdicts.groupby("claim", sort=False):
        if block.condition.nunique() > 1:
            rows.append(Section(claim))
            for dataset, tried in block.groupby("dataset", sort=False):
                cells = {
                    row.condition: _word(f"{row.verdict} ({words.percent(row.relative)})")
                    for row in tried.itertuples()
                }
                rows.append([dataset, *(cells.get(name, "–") for name in conditions)])
    legend = "Each verdict, with the gain in precision over the least favourable rival."
    header = ["Claim, and data set", *conditions]
    return Table("The claims under other conditions (measured)", header, rows, [legend, *notes])


def fit_table(fits: pd.DataFrame, notes: list[str]) -> Table:
    """How well each pace fits, at each number of tags."""
    rows: list[Any] = []
    for (dataset, tags), block in fits.groupby(["dataset", "tags"], sort=False):
        rows.append(Section(f"{dataset}, {tags} tags, {block.users.max()} users"))
        for row in block.itertuples():
            gain = words.interval(row, 2) if row.effect else "–"
            rows.append([row.model, words.signed(row.likelihood, 2), gain, f"{row.error:.3f}"])
    header = ["Training", "Log-likelihood", "Gain over Table I [95%]", "Second RBM's error"]
    legend = (
        "Each user's training likes are cut again, 70 to 30, and these are means over the later "
        "part. The first RBM has its pseudo-log-likelihood, where higher is better. The second has "
        "its squared error, which is what Eq. 13's likelihood depends on. No RBM: each tag at its "
        "frequency in the earlier part."
    )
    return Table("The RBMs' fit to unseen liked items (measured)", header, rows, [legend, *notes])


def _word(verdict: str) -> str:
    return verdict if verdict.startswith("undecided") else Bold(verdict)


def findings(verdicts: pd.DataFrame) -> list[str]:
    """For the report: the claims that were decided, and how many were not."""
    said = []
    for (claim, verdict), rows in verdicts.groupby(["claim", "verdict"], sort=False):
        if verdict != "undecided":
            number, _, text = claim.partition(". ")
            verdict = verdict.replace(NEGLIGIBLE, "holds by a negligible amount")
            said.append(f"Claim {number} ({text}) {verdict} on {words.series(list(rows.dataset))}.")
    if undecided := (verdicts.verdict == "undecided").sum():
        said.append(f"Undecided: {undecided} of {words.counted(len(verdicts), 'verdict')}.")
    return said


def changes(verdicts: pd.DataFrame) -> list[str]:
    """From `Retrials.verdicts`: each claim that holds under some condition, but not the first."""
    said = []
    for (claim, dataset), rows in verdicts.groupby(["claim", "dataset"], sort=False):
        holding = rows[rows.verdict.str.startswith("holds")]
        if not rows.verdict.iloc[0].startswith("holds"):
            for row in holding.itertuples():
                said.append(
                    f"Claim {claim.partition('.')[0]} on {dataset}, {row.condition.lower()}: "
                    f"{row.verdict}, by {words.interval(row)} in precision."
                )
    return said or ["No further claim holds under any of the other conditions."]


def all_users_table(scores: pd.DataFrame, title: str, against: pd.DataFrame | None = None) -> Table:
    """Mean scores by algorithm and, if given, each one's paired difference from AtRBM."""
    rows = summarise(scores)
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
    return Table(title, header, body, [*notes, *remarks.notes(scores)])


def _speed(row: Any) -> str:
    return words.times(row, more="fast", less="slow")


def comparison_plot(comparisons: pd.DataFrame, top_n: int) -> Figure:
    """Every pair behind claims 1–5."""
    pairs = comparisons[comparisons.metric == "precision"]
    labels = [f"{r.claim.split()[0]} {r.subject} − {r.rival}" for r in pairs.itertuples()]
    figure, ax = style.subplots(height=4.4)
    forest(ax, pairs.assign(label=labels))
    ax.set_xlabel(f"difference in precision@{top_n}, with its 95% interval")
    if pairs.margin.round(9).eq(MARGIN).all():
        ax.axvline(MARGIN, color=style.VERMILION, lw=0.8, ls="--", label=f"the margin, {MARGIN}")
    data_legend(figure, ax)
    style.headline(figure, "The paper's claims, as measured: right of zero favours the claim")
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
