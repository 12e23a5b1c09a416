"""The paper's Figs. 1–4."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from atrbm.report import style

if TYPE_CHECKING:
    from atrbm.experiments.paper import Curves


def architecture() -> Figure:
    """Fig. 1: the three modules of the preference model."""
    figure, ax = style.subplots(height=2.9)
    ax.set(xlim=(0, 30), ylim=(0, 11), aspect="equal")
    ax.axis("off")
    modules = [
        ("Attention-weight RBM, θ₁", "Eqs. 5–7", "h₁: hidden", "v₁: tags x of D, binary"),
        ("Attention layer", "Eqs. 8–11", "A(x) = softmax(V(x) w₁ᵀ)", "at(x) = x + A(x) ⊙ x"),
        ("Preference RBM, θ₂", "Eqs. 12–15", "h₂: hidden", "v₂: at(x), Gaussian"),
    ]
    for k, (name, equations, upper, lower) in enumerate(modules):
        centre, colour = 4.4 + 10.6 * k, (style.BLUE, style.GREEN, style.ORANGE)[k]
        ax.add_patch(FancyBboxPatch((centre - 4, 0.5), 8, 10, fc=f"{colour}18", ec=colour))
        for y, text in ((9.7, name), (8.7, equations), (7.3, upper), (1.4, lower)):
            ax.text(
                centre, y, text, ha="center", va="center", weight="bold" if y > 9 else None, size=8
            )
        xs = centre + np.linspace(-3, 3, 5)
        for a in xs:
            for b in [a] if k == 1 else xs:
                ax.plot([a, b], [3, 5.8], color=style.GREY, lw=0.5, zorder=1)
        ax.scatter([*xs, *xs], [3] * 5 + [5.8] * 5, s=150, fc="white", ec=colour, lw=1.3, zorder=2)
    for x, text in ((9.7, "V(x)"), (20.3, "at(x)")):
        ax.annotate("", (x + 1, 4.4), (x - 1, 4.4), arrowprops={"arrowstyle": "-|>", "color": "k"})
        ax.text(x, 5, text, ha="center", size=8)
    style.headline(figure, "Fig. 1. The preference model (a diagram, with no data)")
    return figure


def by_generation(curves: Curves, number: int, metrics: Sequence[str]) -> Figure:
    """Figs. 2–4: the mean of the runs by generation, with its 95% bootstrap interval."""
    metrics = [m for m in metrics if m != "RMSE" or curves.runs.RMSE.notna().any()]
    figure, axes = style.subplots(1, len(metrics), height=3)
    names = curves.runs.algorithm.unique()
    looks: dict[str, Any] = {name: style.look(name) for name in names}
    # Lines that coincide must all show: each is thinner than the last, and a little to its right.
    for look, width in zip(looks.values(), np.linspace(2.8, 0.8, len(looks)), strict=True):
        look["lw"] = width
    for name in names[1::2]:
        looks[name]["dashes"] = (2, 1)
    for ax, metric in zip(axes, metrics, strict=True):
        for place, (name, look) in enumerate(looks.items()):
            shift = 0.8 * (place - (len(looks) - 1) / 2) / len(looks)
            rows = curves.runs[curves.runs.algorithm == name]
            rows = rows.assign(generation=rows.generation + shift)
            options = {"n_boot": 300, "seed": 0, "err_kws": {"alpha": 0.1, "lw": 0}, "mew": 0}
            sns.lineplot(rows, x="generation", y=metric, ax=ax, ms=4.5, **look, **options)
        ax.set(xlabel="generation", ylabel="AP" if metric == "MAP" else metric)
        ax.locator_params(axis="x", integer=True)
    if looks:
        handles = [axes[0].plot([], [], **look)[0] for look in looks.values()]
        runs = curves.runs.run.nunique()
        title = f"mean of {runs} runs, with its 95% interval" if runs > 1 else "one run"
        where = {"loc": "outside lower center", "ncols": min(len(looks), 5), "frameon": False}
        if sum(map(len, looks)) > 60:
            where["ncols"] = 3
        figure.legend(handles, looks, title=title, **where)
    style.headline(figure, f"Fig. {number}. Measured on {curves.caption}")
    return figure
