"""Notebook 08's tables, sentences and plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from atrbm.experiments import ratings as rows
from atrbm.experiments.ratings_fits import EARLY
from atrbm.report import style
from atrbm.report.tables import Bold, Section, Table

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


def score_table(scores: pd.DataFrame, n_runs: int, notes: Sequence[str] = ()) -> Table:
    """Every model but the ablations, on one data set."""
    changes = [row.name for row in rows.ABLATIONS]
    shown = scores[~scores.model.isin(changes) & ~scores.model.str.endswith(EARLY)]
    body: list[Any] = []
    for row in shown.itertuples():
        body += [Section(SECTIONS[row.model])] if row.model in SECTIONS else []
        numbers = _text(row.epochs, 0), _text(row.fit, 2), _text(row.predict, 3)
        body.append([row.model, _rmse(row), *numbers, _text(NETFLIX.get(row.model, np.nan), 3)])
    header = ["Model", "RMSE", "Epochs", "Fit (s)", "Predict (s)", "RMSE"]
    groups = ["", *["Measured"] * 4, "Netflix (printed, not run)"]
    legend = (
        f"Test RMSE, mean ± sd over {n_runs} random 80/20 splits. Times are CPU seconds on one "
        "thread for the last fit, without the fits that chose its settings; a blend's are the sum "
        "of its parts'. Only the rows that say so know which pairs are in the test set."
    )
    title = f"Rating prediction on {scores.dataset.iloc[0]}"
    return Table(title, header, body, [legend, NETFLIX_NOTE, *notes], groups)


def data_table(scores: pd.DataFrame, notes: Sequence[str] = ()) -> Table:
    """The models that ran on every data set, side by side."""
    names = [row.name for row in rows.CORE] + [rows.BLEND]
    blocks = dict(list(scores[scores.model.isin(names)].groupby("dataset", sort=False)))
    body = [[name] for name in names]
    for block in blocks.values():
        for line, row in zip(body, block.itertuples(), strict=True):
            line += [_rmse(row), _text(row.seconds, 1)]
    header = ["Model", *["RMSE", "Time (s)"] * len(blocks)]
    groups = ["", *np.repeat(list(blocks), 2)]
    legend = "Past the first data set, the blend has two parts: the tuned SVD and the default RBM."
    notes = [legend, *notes] if len(blocks) > 1 else notes
    return Table("The same defaults on each data set (measured)", header, body, notes, groups)


def goal_sentences(goals: pd.DataFrame) -> list[str]:
    return [
        f"On {row.dataset}, {row.model} has {row.ratio:.3f} times the "
        f"{'time' if row.measure == 'seconds' else 'RMSE'} of {row.rival}; "
        f"the goal of under {row.goal:g} is {'met' if row.met else 'missed'}."
        for row in goals.itertuples()
    ]


def verdict_table(verdicts: pd.DataFrame, notes: Sequence[str] = ()) -> Table:
    body, last = [], None
    for row in verdicts.itertuples():
        claim, last = (row.claim if row.claim != last else ""), row.claim
        word = row.verdict if row.verdict == "undecided" else Bold(row.verdict)
        body.append([claim, row.model, _named(row.rival), word, _effect(row)])
    legend = (
        "The effect is the rival's test RMSE less the model's, with a 95% interval from resampling "
        "users; or how many times longer the rival takes to predict, with one from the splits. A "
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
    labels = labels.where(ordered.effect.notna(), labels + " (diverged)").tolist()
    colour = LOOKS[rows.DEFAULT]["color"]
    ax.plot(ordered.effect, labels, "o", color=colour)
    ax.hlines(range(len(labels)), ordered.low, ordered.high, color=colour)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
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


def _text(value: float, digits: int) -> str:
    return "–" if np.isnan(value) else f"{value:.{digits}f}"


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
        ratio, low, high = (_text(10**value, 1) for value in (row.effect, row.low, row.high))
        return f"{ratio} times [{low}, {high}]"
    return f"{row.effect:+.4f} [{row.low:+.4f}, {row.high:+.4f}]"
