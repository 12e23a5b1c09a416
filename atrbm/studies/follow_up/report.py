"""Notebook 10's tables and picture. Each takes results of `atrbm.compare`, by name."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from atrbm.experiments import remarks
from atrbm.experiments.experiment import gather
from atrbm.experiments.statistics import paired
from atrbm.experiments.summary import against, by_user
from atrbm.report import style, words
from atrbm.report.comparison import Comparison
from atrbm.report.tables import Bold, Section, Table

type Results = Mapping[str, Sequence[Comparison]]  # a rung or a situation → one for each data set
COLUMNS = ["dataset", "algorithm", "precision", "rival", "effect", "low", "high", "verdict"]


def rows(results: Sequence[Comparison]) -> pd.DataFrame:
    """Each model against the first, with the setting that tuning chose most often."""
    parts = []
    for result in results:
        best = result.tuning.sort_values("chosen", ascending=False, kind="stable")
        chosen = best.drop_duplicates("algorithm").set_index("algorithm").setting
        table = result.table.assign(rival=result.table.algorithm.iloc[0])
        table["dataset"] = next(iter(result.record["data"]))
        table["setting"] = table.algorithm.map(chosen).fillna("")
        parts.append(table[[*COLUMNS, "setting", "users"]])
    return pd.concat(parts, ignore_index=True)


def brief(results: Sequence[Comparison]) -> pd.DataFrame:
    """`rows`, to show under a cell."""
    table = rows(results).set_index(["dataset", "algorithm"]).drop(columns=["rival", "users"])
    return table.round(3).astype(object).fillna("")


def ladder_table(ladder: Results, notes: Sequence[str]) -> Table:
    """A line for each rung and data set."""
    body: list[Any] = []
    steps = pd.concat(rows(results).query("verdict != 'reference'") for results in ladder.values())
    for dataset, block in steps.groupby("dataset", sort=False):
        body.append(Section(f"{dataset}: {block.users.max()} users"))
        for row in block.itertuples():
            cells = [row.algorithm, f"{row.precision:.3f}", row.rival, words.interval(row)]
            body.append([*cells, _word(row.verdict), row.setting])
    header = ["Model", "Precision", "Against", "Effect [95%]", "Verdict", "Tuned to"]
    legend = "Table II's protocol. Each line is a test of its own, paired by user."
    title = f"From AtRBM to CrowdRBM ({words.origin(steps.dataset.iloc[0])})"
    said = remarks.notes(_scores([result for results in ladder.values() for result in results]))
    return Table(title, header, body, [legend, *notes, *said])


def ladder_plot(ladder: Results, baselines: pd.DataFrame) -> Figure:
    """Precision by rung, with a line across for each of the `baselines`' algorithms."""
    by_data = list(zip(*ladder.values(), strict=True))
    figure, axes = style.subplots(1, len(by_data), height=3.6, sharey=True, squeeze=False)
    for ax, results in zip(axes[0], by_data, strict=True):
        dataset = next(iter(results[0].record["data"]))
        precisions: dict[str, pd.Series] = {}
        for result in results:
            table = by_user(result.scores, "precision")
            precisions |= {name: table[name] for name in result.table.algorithm}
        verdicts = rows(results).query("verdict != 'reference'").drop_duplicates("algorithm")
        gained = set(verdicts.algorithm[verdicts.verdict == "better"])
        for height, (name, values) in enumerate(precisions.items()):
            mean, low, high = paired(values)[:3]
            ax.hlines(height, low, high, color=style.BLACK, lw=0.8)
            ax.plot(mean, height, "o", color=style.BLACK, mfc="k" if name in gained else "w")
        means = baselines[baselines.dataset == dataset].groupby("algorithm", sort=False).precision
        for name, mean in means.mean().items():
            ax.axvline(mean, color=style.look(name)["color"], ls="--", lw=1, label=name, zorder=0)
        ax.set_yticks(range(len(precisions)), [textwrap.fill(name, 30) for name in precisions])
        ax.set(title=dataset, xlabel="precision, 95% interval over users")
        ax.locator_params(axis="x", nbins=5)
    handles, names = axes[0, 0].get_legend_handles_labels()
    if handles:
        figure.legend(handles, names, loc="outside lower center", ncols=6, frameon=False)
    origin = words.origin(dataset)
    style.headline(figure, f"The ladder, {origin}. Filled: surely better than what it builds on")
    return figure


def situation_table(situations: Results, notes: Sequence[str]) -> Table:
    """For each situation: the simplest rival, unless a model is surely better; then the best."""
    body: list[Any] = []
    for situation, results in situations.items():
        for result in results:
            table = rows([result])
            papers, better = next(table[1:].itertuples()), table[table.verdict == "better"]
            choice = better.algorithm[better.precision.idxmax()] if len(better) else papers.rival
            pair = f"{papers.algorithm} − {papers.rival}"
            lead = table.precision[table.algorithm == choice].item()
            cells = [situation, papers.dataset, Bold(f"{choice} ({lead:.3f})")]
            body.append([*cells, pair, words.interval(papers)])
    header = ["Situation", "Data", "Use (precision)", "The paper's idea", "Its effect [95%]"]
    legend = (
        "Use: the simplest rival, unless another model that was tried there is surely better. "
        "Figures on 'simulated' are from generated users, and the others are measured."
    )
    said = [
        f"{situation}, on {note}"
        for situation, results in situations.items()
        for note in remarks.notes(_scores(results))
    ]
    return Table("In this situation, use this model", header, body, [legend, *notes, *said])


def findings(top: Sequence[Comparison], baselines: pd.DataFrame) -> list[str]:
    """CrowdRBM against the crowd's opinion alone, as in `top`, and against the best baseline."""
    said = []
    for result in top:
        ours = list(rows([result]).itertuples())[-1]
        text = (
            f"On {ours.dataset}, our CrowdRBM has a precision of {ours.precision:.3f}. The user's "
            f"own RBMs add {words.interval(ours)} to the crowd ({ours.verdict})."
        )
        theirs = baselines[baselines.dataset == ours.dataset]
        if len(theirs):
            means = theirs.groupby("algorithm").precision.mean()
            own = result.scores[result.scores.algorithm == ours.algorithm].assign(algorithm="ours")
            best = theirs[theirs.algorithm == means.idxmax()]
            (lead,) = against(pd.concat([best, own]), means.idxmax(), "precision").itertuples()
            text += (
                f" The best baseline, {means.idxmax()}, has {means.max():.3f}: a difference of "
                f"{words.interval(lead)} ({lead.verdict})."
            )
        said.append(text)
    return said


def _scores(results: Sequence[Comparison]) -> pd.DataFrame:
    return gather([result.scores.assign(panel="") for result in results])


def _word(verdict: str) -> str:
    return verdict if verdict == "undecided" else Bold(verdict)
