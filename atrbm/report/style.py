"""One plot style, and one colour and marker for an algorithm wherever it appears."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.figure import Figure

from atrbm.files import replacing
from atrbm.keys import derive

WIDTH = 7.2  # inches: a page of two columns
# Okabe and Ito's palette and Tol's muted one, both made for colour-blind readers.
BLUE, ORANGE, GREEN, VERMILION, SKY, PINK = [
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#56B4E9",
    "#CC79A7",
]
INDIGO, WINE, OLIVE, TEAL, PURPLE, FOREST = [
    "#332288",
    "#882255",
    "#999933",
    "#44AA99",
    "#AA4499",
    "#117733",
]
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
    "hybrid": (PURPLE, "o"),
}


def look(algorithm: str) -> dict[str, Any]:
    """`color` and `marker`, as Matplotlib's keywords. Other names get a fixed look of their own."""
    spare = list(LOOKS.values())[derive(algorithm) % len(LOOKS)][0], "."
    return dict(zip(("color", "marker"), LOOKS.get(algorithm, spare), strict=True))


def subplots(rows: int = 1, columns: int = 1, height: float = 2.8, **options: Any) -> Any:
    """A page-wide figure and its axes. Text is never read as mathematics, so tags stay text; a
    log axis therefore needs a plain formatter, such as "{x:g}"."""
    rc = {"text.parse_math": False, "figure.dpi": 110, "savefig.dpi": 170, "pdf.fonttype": 42}
    sns.set_theme("paper", "ticks", rc=rc | {"axes.spines.top": False, "axes.spines.right": False})
    return plt.subplots(rows, columns, figsize=(WIDTH, height), layout="constrained", **options)


def headline(figure: Figure, text: str) -> None:
    figure.suptitle(text, fontsize=10, wrap=True)


def save(figure: Figure, out: Path, name: str) -> None:
    """Write `name`.png and `name`.pdf, the same bytes for the same picture."""
    for suffix, metadata in (("png", {"Software": None}), ("pdf", {"CreationDate": None})):
        with replacing(out / f"{name}.{suffix}") as file:
            figure.savefig(file, metadata=metadata)
