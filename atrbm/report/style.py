"""One plot style, and one colour and marker for an algorithm wherever it appears."""

import textwrap
from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.figure import Figure

from atrbm.keys import derive
from atrbm.report.fonts import make_legible

WIDTH = 7.2  # inches: a page of two columns
# Okabe and Ito's palette and Tol's muted one, both made for colour-blind readers.
BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
VERMILION, SKY, PINK = "#D55E00", "#56B4E9", "#CC79A7"
INDIGO, WINE, OLIVE = "#332288", "#882255", "#999933"
TEAL, PURPLE, FOREST = "#44AA99", "#AA4499", "#117733"
GREY, BLACK = "#888888", "#000000"
LOOKS = {
    "Random": (GREY, "x"),
    "Popularity": (OLIVE, "P"),
    "BPRMF": (TEAL, "<"),
    "ConvMF": (INDIGO, ">"),
    "ATRank": (WINE, "p"),
    "RBM": (SKY, "s"),
    "AtRBM": (ORANGE, "D"),
    "AtRBM refitted": (INDIGO, "d"),
    "never refitted": (GREY, "X"),
    "IEDA": (BLACK, "X"),
    "RBMIGA": (PINK, "v"),
    "RBMEDA": (GREEN, "^"),
    "RBMIEDA": (BLUE, "s"),
    "AtRBMIEDA": (VERMILION, "o"),
    "Biases": (BLACK, "h"),
    "TagCosine": (PINK, "1"),
    "TagRidge": (FOREST, "*"),
    "EASE": (BLUE, "H"),
    "ALS": (TEAL, "^"),
    "SVD": (WINE, "v"),
    "CollaborativeRBM": (SKY, "8"),
    "CrowdRBM": (GREEN, "*"),
    "hybrid": (PURPLE, "o"),
}


def look(algorithm: str) -> dict[str, Any]:
    """`color` and `marker`, as Matplotlib's keywords. Other names get a fixed look of their own."""
    colours = [colour for colour, _ in LOOKS.values()]
    spare = colours[derive(algorithm) % len(colours)], "."
    colour, marker = LOOKS.get(algorithm, spare)
    return {"color": colour, "marker": marker}


def subplots(rows: int = 1, columns: int = 1, height: float = 2.8, **options: Any) -> Any:
    """A page-wide figure and its axes. Text is never read as mathematics, so tags stay text; a
    log axis therefore needs a plain formatter, such as "{x:g}"."""
    rc = {"text.parse_math": False, "figure.dpi": 110, "savefig.dpi": 170, "pdf.fonttype": 42}
    sns.set_theme("paper", "ticks", rc=rc | {"axes.spines.top": False, "axes.spines.right": False})
    return plt.subplots(rows, columns, figsize=(WIDTH, height), layout="constrained", **options)


def headline(figure: Figure, text: str) -> None:
    """Finish a figure: give it its title, and fonts for all of its text."""
    # Matplotlib's own wrapping would read dollar signs as mathematics.
    figure.suptitle(textwrap.fill(text, 100), fontsize=10)
    make_legible(figure)
