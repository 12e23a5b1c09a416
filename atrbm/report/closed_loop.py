"""The tables and figures of the closed-loop experiment."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from atrbm.report import style
from atrbm.report.tables import Bold, Section, Table, write_csv

TITLES = {
    "history": "Closed-loop search: share of the shown items that the user liked",
    "nothing": "Closed-loop search from no history: share of the shown items that the user liked",
    "ablation": "Ablation of hybrid (ours): without one part, or with an RBM added",
}
NAMES = {
    "history": "closed_loop",
    "nothing": "closed_loop_cold",
    "ablation": "closed_loop_ablation",
}
OURS = {"hybrid": "hybrid (ours)", "CollaborativeRBM": "CollaborativeRBM (ours)"}
POOLS = ["shortlist", "catalogue"]


def write(out: Path, **frames: pd.DataFrame) -> None:
    """`summary` as closed_loop.csv, and any other frame as closed_loop_NAME.csv."""
    for name, frame in frames.items():
        write_csv(frame, out, "closed_loop" if name == "summary" else f"closed_loop_{name}")


def table(summary: pd.DataFrame, kind: str, out: Path, notes: Sequence[str] = ()) -> Table:
    """Write and return one of the tables in `TITLES`."""
    rows: list = []
    for dataset, part in _part(summary, kind).groupby("dataset", sort=False):
        rows.append(Section(f"{dataset} ({_origin(dataset)}), {part.users.max()} users"))
        cells = {(row.algorithm, row.pool): _cells(row) for row in part.itertuples()}
        for name in part[part.pool == "catalogue"].algorithm:
            both = [cell for pool in POOLS for cell in cells.get((name, pool), ["–", "–"])]
            rows.append([OURS.get(name, name), *both])
    header = ["algorithm", *["liked", "minus hybrid [95%]"] * 2]
    legend = "Intervals are paired by user. hybrid is not the paper's model."
    legend += " † marks the best peer. Oracle knows the ratings." * (kind != "ablation")
    result = Table(TITLES[kind], header, rows, [legend, *notes], ["", *np.repeat(POOLS, 2)])
    result.save(out, NAMES[kind])
    return result


def curves(rounds: pd.DataFrame, start: str, out: Path) -> None:
    """The share liked in each round, for each data set and pool."""
    shown = rounds[(rounds.start == start) & ~rounds.algorithm.str.match("with(?:out)? |Oracle$")]
    datasets = shown.dataset.unique()
    figure, axes = style.subplots(len(datasets), 2, 0.9 + 2.4 * len(datasets), squeeze=False)
    for dataset, row in zip(datasets, axes, strict=True):
        for pool, ax in zip(POOLS, row, strict=True):
            part = shown[(shown.dataset == dataset) & (shown.pool == pool)]
            for name, line in part.groupby("algorithm", sort=False):
                ours = {"lw": 2.2, "zorder": 3} if name == "hybrid" else {"lw": 1, "ms": 4}
                label = OURS.get(name, name)
                ax.plot(line["round"], line.liked, label=label, **style.look(name), **ours)
                band = (line.liked - line["sem"], line.liked + line["sem"])
                ax.fill_between(
                    line["round"], *band, color=style.look(name)["color"], alpha=0.1, lw=0
                )
            ax.set(title=_title(dataset, pool), xlabel="round", ylabel="measured share liked")
            ax.set_xticks(part["round"].unique())
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
    style.headline(figure, f"{TITLES[start]}, ± one standard error")
    style.save(figure, out, NAMES[start])


def ablation(summary: pd.DataFrame, out: Path) -> None:
    """Each variant's paired difference from hybrid."""
    variants = summary[summary.variant]
    datasets = variants.dataset.unique()
    names = variants.groupby("algorithm").difference.mean().sort_values().index.tolist()
    size = 0.5 + 2.6 * len(datasets)
    figure, axes = style.subplots(len(datasets), 2, size, squeeze=False, sharex="col", sharey=True)
    for dataset, row in zip(datasets, axes, strict=True):
        for pool, ax in zip(POOLS, row, strict=True):
            part = variants[(variants.dataset == dataset) & (variants.pool == pool)]
            places = pd.Index(names).get_indexer(part.algorithm)
            ax.axvline(0, color=style.GREY, lw=0.8)
            ax.hlines(places, part.low, part.high, color=style.look("hybrid")["color"])
            ax.scatter(part.difference, places, **style.look("hybrid"))
            ax.set_yticks(range(len(names)), names)
            ax.locator_params("x", nbins=5)
            ax.tick_params(labelbottom=True)
            ax.set(title=_title(dataset, pool), xlabel="measured change in share, 95%")
    style.headline(figure, TITLES["ablation"])
    style.save(figure, out, NAMES["ablation"])


def findings(summary: pd.DataFrame) -> str:
    """In sentences: hybrid against the best peer, and what adding an RBM does."""
    lines = []
    for (dataset, pool), part in summary[summary.start == "history"].groupby(
        ["dataset", "pool"], sort=False
    ):
        ours = part.liked[part.algorithm == "hybrid"].item()
        lines.append(f"{_title(dataset, pool)}: hybrid (ours) scores {ours:.3f}.")
        for row in part[part.best_peer | part.algorithm.str.startswith("with ")].itertuples():
            who = f"hybrid {row.algorithm}" if row.variant else f"The best peer, {row.algorithm},"
            verdict = (
                "better" if row.low > 0 else "worse" if row.high < 0 else "not clearly different"
            )
            lines.append(f"  {who} is {verdict}: {_difference(row)}.")
    return "\n".join(lines)


def _part(summary: pd.DataFrame, kind: str) -> pd.DataFrame:
    if kind != "ablation":
        return summary[(summary.start == kind) & ~summary.variant]
    rows = summary[summary.start == "history"]
    return rows[rows.variant | (rows.algorithm == "hybrid")]


def _cells(row: pd.Series) -> list[str]:
    if row.algorithm == "hybrid":
        return [Bold(f"{row.liked:.3f}"), ""]
    return [f"{row.liked:.3f}{'†' * row.best_peer}", _difference(row)]


def _difference(row: pd.Series) -> str:
    interval = "" if np.isnan(row.low) else f" [{row.low:+.3f}, {row.high:+.3f}]"
    return f"{row.difference:+.3f}{interval}".replace("-", "−")


def _origin(dataset: str) -> str:
    return "generated data" if dataset == "simulated" else "measured"


def _title(dataset: str, pool: str) -> str:
    return f"{dataset}, {pool}" + " (generated data)" * (dataset == "simulated")
