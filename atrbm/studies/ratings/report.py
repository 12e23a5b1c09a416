"""Notebook 08's tables, sentences and plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from atrbm.report import style, words
from atrbm.report.forest import forest
from atrbm.report.tables import Bold, Section, Table
from atrbm.studies.ratings import experiment as rows
from atrbm.studies.ratings.fits import EARLY

LOOKS = {
    rows.PLAIN: {"color": style.BLACK, "marker": "s"},
    rows.GAUSSIAN: {"color": style.PINK, "marker": "v"},
    rows.CONDITIONAL: {"color": style.GREEN, "marker": "^"},
    rows.FACTORED: {"color": style.OLIVE, "marker": "D"},
    rows.DEFAULT: style.look(rows.DEFAULT),
}
SECTIONS = {
    rows.BIASES: "Surprise",
    rows.PLAIN: "The slides' models, one RBM a user",
    rows.DEFAULT: "The default, one RBM an item",
    rows.SLIDES_BLEND: "Blends of the tuned SVD and RBMs",
}
# Validation RMSE on the Netflix Prize data, read off the plots of the ICML paper.
NETFLIX = {rows.PLAIN: 0.919, rows.GAUSSIAN: 0.937, rows.CONDITIONAL + rows.TOLD: 0.907}
NETFLIX[rows.FACTORED] = 0.907
NETFLIX_NOTE = (
    "Netflix: validation RMSE as read off the printed plots of Salakhutdinov, Mnih and Hinton "
    "(2007); not run here. Their conditional models were told the test pairs. Netflix's own "
    "system scored 0.9514, and the slides give their blend as 6% below that."
)


def score_table(
    scores: pd.DataFrame, n_runs: int, notes: Sequence[str] = (), printed: bool = True
) -> Table:
    """Every model but the ablations, on one data set; beside the `printed` figures, or alone."""
    changes = [row.name for row in rows.ABLATIONS]
    shown = scores[~scores.model.isin(changes) & ~scores.model.str.endswith(EARLY)]
    body: list[Any] = []
    for row in shown.itertuples():
        if row.model in SECTIONS:
            body.append(Section(SECTIONS[row.model]))
        numbers = (
            words.number(row.epochs, 0),
            words.number(row.fit, 2),
            words.number(row.predict, 3),
        )
        body.append([row.model, _rmse(row), *numbers])
        if printed:
            body[-1].append(words.number(NETFLIX.get(row.model, np.nan), 3))
    header = ["Model", "RMSE", "Epochs", "Fit (s)", "Predict (s)"]
    legend = (
        f"Test RMSE, mean ± sd over {words.counted(n_runs, 'random 80/20 split')}. Times are CPU "
        "seconds on one thread for the last fit, without the fits that chose its settings; a "
        "blend's are the sum of its parts'. Only the rows that say so know the test set's pairs."
    )
    title = f"Rating prediction on {scores.dataset.iloc[0]}"
    if not printed:
        return Table(f"{title} (measured)", header, body, [legend, *notes])
    groups = ["", *["Measured"] * 4, "Netflix (printed, not run)"]
    return Table(title, [*header, "RMSE"], body, [legend, NETFLIX_NOTE, *notes], groups)


def data_table(scores: pd.DataFrame, notes: Sequence[str] = ()) -> Table:
    """The models that ran on every data set, side by side."""
    wanted = [row.name for row in rows.CORE] + [rows.BLEND]
    names = [name for name in wanted if name in set(scores.model)]
    blocks = dict(list(scores[scores.model.isin(names)].groupby("dataset", sort=False)))
    body = [[name] for name in names]
    for block in blocks.values():
        for line, row in zip(body, block.itertuples(), strict=True):
            line += [_rmse(row), words.number(row.seconds, 1)]
    header = ["Model", *["RMSE", "Time (s)"] * len(blocks)]
    groups = ["", *np.repeat(list(blocks), 2)]
    legend = "Past the first data set, the blend has two parts: the tuned SVD and the default RBM."
    notes = [legend, *notes] if len(blocks) > 1 else notes
    return Table("The same defaults on each data set (measured)", header, body, notes, groups)


def findings(scores: pd.DataFrame) -> list[str]:
    """For the report: the default RBM beside the best of Surprise's models, on each data set."""
    said = []
    for dataset, block in scores.groupby("dataset", sort=False):
        errors = block.set_index("model").RMSE
        text = f"Predicting ratings on {dataset}, {rows.DEFAULT} (ours) has an RMSE of "
        text += f"{words.number(errors[rows.DEFAULT], 3)}."
        rivals = errors.filter([row.name for row in rows.BASELINES])
        if len(rivals):
            text += f" The best of Surprise's models has {rivals.min():.3f} ({rivals.idxmin()})."
        said.append(text)
    return said


def goal_sentences(goals: pd.DataFrame) -> list[str]:
    """One sentence for each goal."""
    return [
        f"On {row.dataset}, {row.model} has {row.ratio:.3f} times the "
        f"{'time' if row.measure == 'seconds' else 'RMSE'} of {row.rival}; "
        f"the goal of under {row.goal:g} is {'met' if row.met else 'missed'}."
        for row in goals.itertuples()
    ]


def verdict_table(verdicts: pd.DataFrame, notes: Sequence[str] = ()) -> Table:
    """A row for each of the slides' conclusions, and each model that can test it."""
    body = []
    for row, is_repeat in zip(verdicts.itertuples(), verdicts.claim.duplicated(), strict=True):
        claim = "" if is_repeat else row.claim
        word = row.verdict if row.verdict == "undecided" else Bold(row.verdict)
        body.append([claim, row.model, _named(row.rival), word, _effect(row)])
    legend = (
        "The effect is the rival's test RMSE less the model's, with a 95% interval from resampling "
        "users; or how fast the model predicts beside the rival, with one from the splits. A "
        "verdict needs both the interval and a Holm-adjusted p below 0.05 (Wilcoxon's test over "
        "users; a t-test for times). A blend's rival is the best of its parts."
    )
    title = f"The slides' conclusions on {verdicts.dataset.iloc[0]} (measured)"
    header = ["Conclusion", "Model", "Rival", "Verdict", "Effect [95%]"]
    return Table(title, header, body, [legend, *notes])


def verdict_sentences(verdicts: pd.DataFrame) -> list[str]:
    """One sentence for each conclusion."""
    said = []
    for claim, block in verdicts.groupby("claim", sort=False):
        groups = block.groupby("verdict", sort=False).model
        parts = [f"{verdict} for {' and for '.join(models)}" for verdict, models in groups]
        said.append(f"{claim}: {'; '.join(parts)}.")
    return said


def curve_plot(curves: pd.DataFrame) -> Figure:
    """Validation RMSE by epoch: all models, and the slides' alone."""
    figure, axes = style.subplots(1, 2, height=3.5)
    for model, block in curves.groupby("model", sort=False):
        epochs, look = block.groupby("epoch").RMSE, LOOKS[str(model)]
        mean, sem = epochs.mean(), epochs.sem()
        for ax in axes[:1] if model == rows.DEFAULT else axes:
            ax.plot(mean, label=model, markersize=3, markevery=2, **look)
            ax.fill_between(
                mean.index, mean - sem, mean + sem, color=look["color"], alpha=0.1, lw=0
            )
    for ax, title in zip(axes, ("All", "The slides' models, enlarged"), strict=True):
        ax.set(title=title, xlabel="epoch", ylabel="validation RMSE")
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.legend(handles=axes[0].lines, loc="outside lower center", ncols=3, frameon=False)
    splits = curves.run.nunique()
    spread = f"measured, mean of {splits} splits ± one standard error"
    style.headline(figure, f"Learning on {curves.dataset.iloc[0]} ({spread})")
    return figure


def ablation_plot(ablations: pd.DataFrame) -> Figure:
    """What each change to the default costs."""
    figure, ax = style.subplots(height=3)
    ordered = ablations.sort_values("effect")
    labels = ordered.change.str.removeprefix(f"{rows.DEFAULT}, ")
    labels = labels.where(ordered.effect.notna(), labels + " (diverged)")
    forest(ax, ordered.assign(label=labels)[::-1])
    ax.set(xlabel="rise in test RMSE over the default, with a 95% interval")
    style.headline(figure, f"The default RBM on {ablations.dataset.iloc[0]}, changed (measured)")
    return figure


def level_plot(levels: np.ndarray, chances: np.ndarray, pairs: pd.DataFrame) -> Figure:
    """The predicted distribution for a few pairs, each with the rating that was given."""
    figure, axes = style.subplots(1, len(pairs), height=2.2, sharey=True, squeeze=False)
    width = 0.8 * np.diff(levels).min() if len(levels) > 1 else 0.8
    for ax, chance, pair in zip(axes[0], chances, pairs.itertuples(), strict=True):
        ax.bar(levels, chance, width, color=LOOKS[rows.DEFAULT]["color"])
        ax.axvline(chance @ levels, color=style.BLACK, linestyle="--", label="predicted")
        ax.axvline(pair.rating, color=style.VERMILION, label="given")
        ax.set(title=f"user {pair.user_id[:14]}, item {pair.item_id[:14]}", xlabel="rating")
    axes[0, 0].set(ylabel="probability")
    figure.legend(handles=axes[0, 0].lines, loc="outside right center", frameon=False)
    style.headline(figure, "Held-out ratings, as the default RBM predicts them (measured)")
    return figure


def _rmse(row: Any) -> str:
    if np.isnan(row.RMSE):
        return "diverged"
    return f"{row.RMSE:.4f}" + ("" if np.isnan(row.sd) else f" ± {row.sd:.4f}")


def _named(model: str) -> str:
    return f"the same, {model}" if model in [row.name for row in rows.ABLATIONS] else model


def _effect(row: Any) -> str:
    if np.isnan(row.effect):
        return "a fit diverged"
    if row.measure == "time":
        return words.times(row, more="fast", less="slow")
    return words.interval(row, 4)
