"""A table of text as Markdown, LaTeX and HTML, and a frame as CSV. Users' text stays text."""

import html
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pandas as pd

from atrbm.errors import AtrbmError

LATEX = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}",
    "±": r"$\pm$", "†": r"$\dagger$", "≥": r"$\geq$", "−": "$-$", "–": "--", "\n": " ",
}  # fmt: skip
TIME = "Time(s)"  # the paper's header
SHRUNK_TO_FIT = (  # where the document has loaded graphicx
    r"\ifdim\wd0>\linewidth\ifdefined\resizebox"
    r"\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"
)


class Bold(str):
    """A cell in bold."""


class Section(str):
    """A row that is a heading over the rows below it."""


@dataclass(frozen=True)
class Table:
    """Cells of text under a header, with a title above and notes below."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str] | Section]
    notes: Sequence[str] = ()
    groups: Sequence[str] = ()  # for each column, a heading that it shares with its neighbours
    label: str = ""  # for LaTeX's \ref

    @classmethod
    def of(
        cls, title: str, frame: pd.DataFrame, notes: Sequence[str] = (), digits: int = 3
    ) -> Table:
        """A frame's columns as they are, with floats rounded."""

        def text(value: Any) -> str:
            if pd.isna(value):
                return "–"
            return f"{value:.{digits}f}" if isinstance(value, float) else str(value)

        rows = [[text(value) for value in row] for row in frame.itertuples(index=False)]
        return cls(title, [str(name) for name in frame.columns], rows, notes)

    def body(self) -> list[Sequence[str]]:
        """The rows that hold cells."""
        return [row for row in self.rows if not isinstance(row, Section)]

    def text(self) -> str:
        """For a terminal. It has no groups or sections."""
        lines = [self.header, *self.body()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ["  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines]
        notes = [textwrap.fill(note, 100) for note in self.notes]
        return "\n".join([self.title, "", *padded, "", *notes])

    def markdown(self) -> str:
        """A table of GitHub's Markdown."""

        def line(cells: Sequence[str]) -> str:
            if isinstance(cells, Section):
                return f"| *{escape_markdown(cells)}* " + "|" * len(self.header)
            return f"| {' | '.join(_cell(cell, escape_markdown, '**{}**') for cell in cells)} |"

        groups = self.groups or [""] * len(self.header)
        header = [
            f"{group} {name}".strip() for group, name in zip(groups, self.header, strict=True)
        ]
        body = [line(header), "|---" * len(header) + "|", *map(line, self.rows)]
        notes = [escape_markdown(note) for note in self.notes]
        return "\n\n".join([f"**{escape_markdown(self.title)}**", "\n".join(body), *notes]) + "\n"

    def latex(self) -> str:
        """A float to `\\input`; it needs only booktabs."""
        width = len(self.header)

        def line(cells: Sequence[str]) -> str:
            if isinstance(cells, Section):
                column = "l" if len(cells) < 100 else r"p{0.9\linewidth}"
                text = rf"\emph{{{_latex(cells)}}}"
                return rf"\midrule\multicolumn{{{width}}}{{{column}}}{{{text}}} \\"
            return " & ".join(_cell(cell, _latex, r"\textbf{{{}}}") for cell in cells) + r" \\"

        spans = [rf"\multicolumn{{{n}}}{{c}}{{{_latex(name)}}}" for name, n in self._spans()]
        cells = zip(self.header, *(r for r in self.rows if not isinstance(r, Section)), strict=True)
        columns = "".join("p{3.2cm}" if max(map(len, texts)) > 34 else "l" for texts in cells)
        starts_with_section = self.rows and isinstance(self.rows[0], Section)
        lines = [r"\begin{table*}[tp]\centering\scriptsize\setlength{\tabcolsep}{3pt}"]
        lines.append(rf"\caption{{{_latex(self.title)}}}")
        if self.label:
            check_label(self.label)
            lines += [rf"\label{{{self.label}}}", r"\sbox0{%"]
        lines.append(rf"\begin{{tabular}}{{{columns}}}\toprule")
        if spans:
            lines.append(" & ".join(spans) + r" \\")
        lines.append(line(self.header) if starts_with_section else line(self.header) + r" \midrule")
        lines += map(line, self.rows)
        if self.label:  # it goes into someone else's paper, whose page may be narrow
            lines += [r"\bottomrule\end{tabular}}", SHRUNK_TO_FIT]
        else:
            lines.append(r"\bottomrule\end{tabular}")
        lines.append(r"\par\smallskip\raggedright " + " ".join(map(_latex, self.notes)))
        lines.append(r"\end{table*}")
        return "\n".join(lines) + "\n"

    def html(self) -> str:
        """A fragment for a notebook or the report."""

        def line(cells: Sequence[str], tag: str = "td") -> str:
            if isinstance(cells, Section):
                text = f"<i>{_html(cells)}</i>"
                return (
                    f'<tr><th colspan="{len(self.header)}" style="text-align:left">{text}</th></tr>'
                )
            return f"<tr>{''.join(f'<{tag}>{_cell(c, _html, BOLD)}</{tag}>' for c in cells)}</tr>"

        style = 'style="text-align:center"'
        spans = "".join(
            f'<th colspan="{n}" {style}>{_html(name)}</th>' for name, n in self._spans()
        )
        head = (f"<tr>{spans}</tr>" if spans else "") + line(self.header, "th")
        body = "\n".join(map(line, self.rows))
        notes = "<br>".join(map(_html, self.notes))
        table = f"<div><table><thead>{head}</thead>\n<tbody>{body}</tbody></table></div>"
        return f"<p><b>{_html(self.title)}</b></p>\n{table}\n<p><small>{notes}</small></p>"

    def _spans(self) -> list[tuple[str, int]]:
        return [(name, len(list(columns))) for name, columns in groupby(self.groups)]

    def _repr_html_(self) -> str:
        return self.html()

    def __repr__(self) -> str:
        return self.title


BOLD = "<b>{}</b>"


def check_label(label: str) -> None:
    """Refuse a label that LaTeX would read as commands."""
    if not re.fullmatch(r"[\w:./+ -]*", label):
        raise AtrbmError(f"a LaTeX label is like tab:results, not {label!r}")


def csv_text(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def defuse(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+@-]", value) else value

    text = {name: frame[name].map(defuse) for name in frame.select_dtypes(exclude="number")}
    return frame.assign(**text).to_csv(index=False, float_format="%.6g", lineterminator="\n")


def escape_markdown(text: str) -> str:
    """Text that Markdown shows as it is."""
    escaped = re.sub(r"([\\`*_\[\]|$~#])", r"\\\1", " ".join(text.split()))
    return html.escape(escaped, quote=False)


def _html(text: str) -> str:
    """In a span of its own, a dollar sign cannot open a formula in JupyterLab."""
    return html.escape(text).replace("$", "<span>$</span>")


def _latex(text: str) -> str:
    return text.translate(str.maketrans(LATEX))


def _cell(cell: str, escape: Any, bold: str) -> str:
    return bold.format(escape(cell)) if isinstance(cell, Bold) else escape(cell)
