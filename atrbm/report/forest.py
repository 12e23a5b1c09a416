"""The one forest plot: a line for each comparison, with its effect and interval."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from atrbm.report import style

LOOKS = [(style.BLACK, "o"), (style.SKY, "s"), (style.OLIVE, "^"), (style.WINE, "v")]


def forest(
    ax: Any,
    effects: pd.DataFrame,
    lines: Sequence[str] | None = None,
    datasets: Sequence[str] | None = None,
) -> None:
    """Draw rows of `label`, `dataset`, `effect`, `low` and `high`, with a marker for each data set.

    `lines` and `datasets` fix the order, where several panels must agree on it.
    """
    lines = list(effects.label.unique() if lines is None else lines)
    datasets = list(effects.dataset.unique() if datasets is None else datasets)
    for line in range(0, len(lines), 2):
        ax.axhspan(line - 0.5, line + 0.5, color="0.95", lw=0, zorder=0)
    for number, dataset in enumerate(datasets):
        part, (colour, marker) = effects[effects.dataset == dataset], LOOKS[number % len(LOOKS)]
        from_middle = number - (len(datasets) - 1) / 2
        heights = [lines.index(label) + 0.7 * from_middle / len(datasets) for label in part.label]
        ax.hlines(heights, part.low, part.high, color=colour, lw=1)
        ax.plot(part.effect, heights, marker, color=colour, ms=3, label=dataset)
    ax.axvline(0, color=style.GREY, lw=0.8)
    ax.set_yticks(range(len(lines)), lines)
    ax.set_ylim(max(len(lines), 1) - 0.5, -0.5)


def data_legend(figure: Figure, ax: Any) -> None:
    """Name the markers of a forest, under the figure."""
    handles, names = ax.get_legend_handles_labels()
    if handles:
        figure.legend(handles, names, loc="outside lower center", ncols=5, frameon=False)
