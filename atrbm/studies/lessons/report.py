"""The pictures with which the first notebooks explain the method."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns

from atrbm.data import Dataset
from atrbm.report import style

COLOURS = [style.BLUE, style.ORANGE, style.GREEN]


def overview(datasets: Sequence[Dataset]) -> None:
    """For each data set: its ratings, and how many each user gave."""
    figure, axes = style.subplots(len(datasets), 2, height=2.1 * len(datasets), squeeze=False)
    for data, (left, right) in zip(datasets, axes, strict=True):
        counts = data.ratings.rating.round(1).value_counts().sort_index()
        step = np.diff(counts.index).min(initial=1)
        what = "share of the user's counts that are lower" if data.kind == "counts" else "rating"
        left.bar(counts.index, counts, 0.8 * step, color=style.BLUE, lw=0)
        left.set(
            title=data.name, xlabel=f"{what} (liked: {data.liked:g} or more)", ylabel="ratings"
        )
        sns.histplot(
            np.bincount(data.user_codes), bins=30, log_scale=True, ax=right, color=style.BLUE
        )
        right.set(title=data.name, xlabel="ratings given by a user", ylabel="users")
        right.xaxis.set_major_formatter("{x:g}")
        right.xaxis.set_minor_formatter("")
    style.headline(figure, "The ratings, and how many each user gave")


def tag_bars(values: pd.DataFrame, label: str, title: str) -> None:
    """A group of bars for each tag."""
    figure, ax = style.subplots(height=3.1)
    values.plot.bar(ax=ax, color=COLOURS, width=0.8, xlabel="", ylabel=label)
    ax.set_xticklabels([tag[:24] for tag in values.index], rotation=45, ha="right")
    ax.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    style.headline(figure, title)


def tag_map(values: pd.DataFrame, across: str, label: str, title: str) -> None:
    """Tags × anything, in colour. If some values are negative, they are blue and the others red."""
    figure, ax = style.subplots(height=3.6)
    reach = values.abs().max(axis=None)
    colours: dict = {"cmap": "viridis"}
    if values.min(axis=None) < 0:
        colours = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
    labels = [tag[:28] for tag in values.index]
    sns.heatmap(values, ax=ax, cbar_kws={"label": label}, yticklabels=labels, **colours)
    ax.set(xlabel=across, ylabel="")
    style.headline(figure, title)


def curves(values: pd.DataFrame, across: str, label: str, title: str) -> None:
    """A line for each column."""
    figure, ax = style.subplots()
    values.plot(ax=ax, color=COLOURS, marker="o", ms=3, xlabel=across, ylabel=label)
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False)
    style.headline(figure, title)


def histogram(values: np.ndarray, marks: Mapping[str, float], label: str, title: str) -> None:
    """How the `values` are spread, with a named line at each of the `marks`."""
    figure, ax = style.subplots(height=2.4)
    ax.hist(np.round(values, 9), bins=41, color=style.GREY)
    for (name, place), colour in zip(marks.items(), COLOURS, strict=False):
        ax.axvline(place, color=colour, label=name)
    ax.set(xlabel=label, ylabel="count")
    ax.legend(frameon=False)
    style.headline(figure, title)


def against_stars(values: np.ndarray, stars: np.ndarray, label: str, title: str) -> None:
    """Every item as a dot, and each rating's mean with its 95% interval."""
    figure, ax = style.subplots()
    is_unrated, label_of_stars = np.isnan(stars), "the user's real rating"
    if is_unrated.any():  # the whole catalogue is ranked
        stars = np.where(is_unrated, np.nanmin(stars) - 1, stars)
        label_of_stars += "; furthest left, the unrated items"
    reach = min(0.1, np.ptp(stars) / 30)
    jitter = np.random.default_rng(0).uniform(-reach, reach, len(stars))
    ax.scatter(stars + jitter, values, s=6, color=style.GREY, alpha=0.5, lw=0, label="an item")
    look = style.look("AtRBM")
    sns.lineplot(x=stars, y=values, ax=ax, err_style="bars", seed=0, label="mean, 95%", **look)
    ax.set(xlabel=label_of_stars, ylabel=label)
    style.headline(figure, title)


def row_spread(rows: pd.DataFrame, metric: str, title: str) -> None:
    """A table's column as a picture: mean ± sd over the runs, a panel for each data set."""
    panels = list(rows.groupby("dataset", sort=False))
    figure, axes = style.subplots(1, max(len(panels), 1), sharey=True, squeeze=False)
    for ax, (dataset, block) in zip(axes[0], panels, strict=False):
        for name, mean, sd in block[["algorithm", metric, f"{metric}_sd"]].itertuples(index=False):
            ax.errorbar(mean, name, xerr=sd, capsize=2, **style.look(name))
        ax.set(title=dataset, xlabel=f"measured {metric}, mean ± sd of the runs")
    axes[0, 0].invert_yaxis()
    style.headline(figure, title)
