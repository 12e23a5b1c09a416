"""Tables II and III: measured beside printed, and measured in the paper's own layout."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from atrbm.report import words
from atrbm.report.tables import TIME, Bold, Section, Table

if TYPE_CHECKING:
    from atrbm.experiments.paper import PaperTable
    from atrbm.experiments.study import Study

TITLES = {
    "table2": "Table II. Ranking each user's held-out items",
    "table2_random_users": "Table II, second panel. Users drawn at random",
    "table3": "Table III. Interactive searches, mean over the generations",
}
PROPOSED = {"table2": ("Table II", "AtRBM"), "table3": ("Table III", "AtRBMIEDA")}
PAPER_NAMES = {
    "ml-latest-small": "MovieLens-latest-small",
    "kindle": "Kindle_Store",
    "cds": "CDs_and_Vinyl",
}
DIGITS = {"RMSE": 3, "HR": 4, "MAP": 3}
LEGENDS = {
    "line": "† Stars come from a line fitted on the user's training ratings.",
    "raw": "† Raw scores are taken for stars.",
}


def publish(result: PaperTable, study: Study, name: str) -> Table:
    """Save one table in every format, and return it for display."""
    title, pools = TITLES[name], {experiment.settings.pool for experiment in study.experiments}
    if "catalogue" in pools:
        ranked = "the whole catalogue" if len(pools) == 1 else "held-out items or the catalogue"
        title = title.replace("each user's held-out items", ranked)
    table = side_by_side(result, title)
    said = findings(result, *PROPOSED[name]) if name in PROPOSED else []
    study.save(name, table, result.rows, findings=said)
    study.save(f"scores_{name}", result.scores.drop(columns="panel"))
    if name in PROPOSED and _printed_for_measured(result):
        study.save(f"{name}_paper_layout", paper_layout(result, title))
    return table


def side_by_side(result: PaperTable, title: str) -> Table:
    """A block of rows for each measured data set, with each printed figure beside the measured."""
    with_printed = _printed_for_measured(result)
    columns = []
    for metric in [*DIGITS, TIME]:
        if metric == "RMSE" and not with_printed and result.rows.RMSE.isna().all():
            continue
        columns.append((metric, "measured"))
        if with_printed and (metric != TIME or "seconds" in result.printed):
            columns.append((metric, "printed"))

    rows: list[Any] = []
    for dataset, users in result.users.items():
        rows.append(Section(f"{dataset}: {users}"))
        printed = _rows(result.printed, dataset)
        for name, row in _rows(result.rows, dataset).items():
            cells = {"measured": _measured(row), "printed": _printed(printed.get(name))}
            rows.append([name, *(cells[kind][metric] for metric, kind in columns)])
        rows += map(Section, result.not_run[dataset])
    absent = [name for name in result.printed.dataset.unique() if name not in result.users]
    if absent:
        names = words.series([PAPER_NAMES[name] for name in absent])
        rows.append(Section(f"The paper's {names}: not run."))

    if not with_printed:
        return Table(title, ["Algorithm", *(metric for metric, _ in columns)], rows, _notes(result))
    header, groups = ["Algorithm", *(kind for _, kind in columns)], ["", *(m for m, _ in columns)]
    return Table(
        title, header, rows, [*_notes(result), "Printed stars are the paper's own."], groups
    )


def paper_layout(result: PaperTable, title: str) -> Table:
    """A group of columns for each of the paper's three data sets; measured figures only."""
    columns = [*DIGITS, TIME] if "seconds" in result.printed else list(DIGITS)
    measured = _printed_for_measured(result)
    blocks = [_rows(result.rows, name) if name in measured else {} for name in PAPER_NAMES]
    rows = []
    for name in result.rows.algorithm.unique():
        cells = []
        for block in blocks:
            found = _measured(block[name], sd=False) if name in block else {}
            cells += [found.get(column, "not run") for column in columns]
        rows.append([name, *cells])
    groups = ["", *(name for name in PAPER_NAMES.values() for _ in columns)]
    notes = [f"{name}: {result.users[name]}." for name in measured] + _notes(result, "mean")
    return Table(f"{title} (measured)", ["Algorithm", *columns * 3], rows, notes, groups)


def findings(result: PaperTable, table: str, proposed: str) -> list[str]:
    """A sentence for each data set: who leads, and where the paper's model stands."""
    said = []
    for dataset, rows in result.rows.groupby("dataset", sort=False):
        ours = rows.set_index("algorithm").MAP
        leaders = list(ours.index[ours == ours.max()])
        text = f"{table} on {dataset}, {result.users[dataset]}: "
        if len(ours) == 1:
            text += f"{leaders[0]} has a MAP of {ours.max():.3f}."
        else:
            text += f"the best MAP is {ours.max():.3f}, by {words.series(leaders)}."
        if proposed in ours and proposed not in leaders:
            text += f" {proposed} has {ours[proposed]:.3f}, {_place(ours, proposed)}."
        printed = result.printed[result.printed.dataset == dataset].set_index("algorithm").MAP
        if proposed in ours and proposed in printed:
            text += f" The paper prints {printed[proposed]:.3f} for {proposed},"
            text += f" {_place(printed, proposed)}."
        said.append(text)
    return said


def _place(values: pd.Series, name: str) -> str:
    return f"in place {(values > values[name]).sum() + 1} of {len(values)}"


def _printed_for_measured(result: PaperTable) -> list[str]:
    """The measured data sets for which the paper prints figures."""
    return [name for name in result.printed.dataset.unique() if name in result.users]


def _rows(frame: pd.DataFrame, dataset: str) -> dict[str, Any]:
    return {row.algorithm: row for row in frame[frame.dataset == dataset].itertuples()}


def _measured(row: Any, sd: bool = True) -> dict[str, str]:
    cells = {TIME: words.number(row.seconds, 3 if row.seconds < 10 else 1)}
    for metric, digits in DIGITS.items():
        mean, spread = getattr(row, metric), getattr(row, f"{metric}_sd")
        text = words.number(mean, digits)
        if sd and pd.notna(spread):
            text += f" ± {spread:.{digits}f}"
        if getattr(row, f"{metric}_star"):
            text += "*"
        if metric == "RMSE" and row.stars_from in LEGENDS:
            text += "†"
        cells[metric] = Bold(text) if metric in row.best.split() else text
    return cells


def _printed(row: Any) -> dict[str, str]:
    cells = dict.fromkeys([*DIGITS, TIME], "–")
    if row is None:
        return cells
    is_table2 = hasattr(row, "seconds")
    for metric, digits in (DIGITS if is_table2 else DIGITS | {"HR": 5}).items():
        star = "*" if metric in row.starred.split() else ""
        cells[metric] = words.number(getattr(row, metric), digits) + star
    if is_table2:
        cells[TIME] = f"{row.seconds:.3f}"
    return cells


def users_notes(rows: pd.DataFrame, also_like_hr: tuple[str, ...] = ()) -> list[str]:
    """For each data set, the metrics that rest on fewer users than were evaluated."""
    notes = []
    for dataset, block in rows.groupby("dataset", sort=False):
        users, with_likes = block.users.max(), block.HR_users.max()
        if with_likes < users:
            metrics = words.series(["HR", *also_like_hr])
            notes.append(
                f"{dataset}: {with_likes} of the {users} users like a held-out item, and only "
                f"they count in {metrics}."
            )
        with_stars = block.RMSE_users[block.RMSE_users > 0]
        if len(with_stars) and with_stars.min() < users:
            counts = ", ".join(f"{block.algorithm[at]} {n}" for at, n in with_stars.items())
            notes.append(f"{dataset}: users with a rated item to score for RMSE: {counts}.")
    return notes


def _notes(result: PaperTable, cell: str = "mean ± sd") -> list[str]:
    if result.rows.empty:
        return ["No row of this table was run.", *result.notes]
    runs, compiling = result.rows.runs.max(), result.scores.compile_seconds.max()
    legend = [f"Measured: {f'{cell} of {runs} runs' if runs > 1 else 'one run'}, the best in bold."]
    if result.can_star:
        legend.append("* Differs from the best (Mann–Whitney U, 0.05).")
    else:
        legend.append("The runs are too few to test a difference: that takes at least 4.")
    legend.append("Time(s) is one run's, with tuning and shared training.")
    if compiling >= 0.05:
        legend.append(f"Compiling took up to {compiling:.1f} s more, once.")
    legend += [text for kind, text in LEGENDS.items() if kind in set(result.rows.stars_from)]
    return [" ".join(legend), *users_notes(result.rows), *result.notes]
