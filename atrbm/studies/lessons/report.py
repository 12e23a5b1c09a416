"""The pictures with which notebooks 01–04 explain the method."""

from collections.abc import Sequence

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


def tag_map(values: pd.DataFrame, label: str, title: str) -> None:
    """Tags × anything, in colour."""
    figure, ax = style.subplots(height=3.9)
    sns.heatmap(values, ax=ax, cmap="viridis", cbar_kws={"label": label}, yticklabels=True)
    ax.set(ylabel="")
    style.headline(figure, title)


def against_stars(values: np.ndarray, stars: np.ndarray, label: str, title: str) -> None:
    """Every item as a dot, and each rating's mean with its 95% interval."""
    figure, ax = style.subplots()
    reach = min(0.1, np.ptp(stars) / 30)
    jitter = np.random.default_rng(0).uniform(-reach, reach, len(stars))
    ax.scatter(stars + jitter, values, s=6, color=style.GREY, alpha=0.5, lw=0, label="an item")
    look = style.look("AtRBM")
    sns.lineplot(x=stars, y=values, ax=ax, err_style="bars", seed=0, label="mean, 95%", **look)
    ax.set(xlabel="the user's real rating", ylabel=label)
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
