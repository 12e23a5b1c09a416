"""The pieces of the search panel. Titles, tags and messages are escaped."""

from collections.abc import Callable
from functools import partial
from html import escape
from time import monotonic
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd
import traitlets

from atrbm.data import Dataset
from atrbm.report.words import signed

FOND, AVERSE = "#4477aa", "#cc6677"
MOST_LEVELS, MOST_BARS = 11, 12
DOUBLE_CLICK = 0.5  # seconds
STYLE = """<style>
.atrbm-panel .widget-toggle-button.mod-active {
  background: var(--jp-brand-color1, #1976d2); color: #fff; font-weight: bold; box-shadow: none;
}
.atrbm-panel .atrbm-stars .widget-toggle-button { min-width: 2.1em; padding: 0 .3em; margin: 1px; }
.atrbm-panel .atrbm-stars .widget-toggle-button.mod-active:first-child {
  background: var(--jp-layout-color3, #bbb); color: inherit; font-weight: normal;
}
.atrbm-panel .atrbm-row { margin-bottom: .35em; }
.atrbm-panel .atrbm-stars > div { flex-wrap: wrap; }
.atrbm-panel .widget-html-content { line-height: 1.35; min-width: 0; overflow-wrap: anywhere; }
</style>"""
WRAP = {"flex_flow": "row wrap", "align_items": "center", "overflow": "visible"}


class OneClick(widgets.Button):
    """A button that takes a double click in the browser for one click."""

    def __init__(self, label: str, act: Callable[[], None], **style: str):
        super().__init__(description=label, layout={"width": "auto"}, **style)
        self._act, self._last_in_browser = act, -np.inf
        self.on_click(self._unless_just_clicked)
        self.on_msg(self._note_the_time)  # after the action, and not for `click()` in Python

    def _unless_just_clicked(self, _: Any) -> None:
        if monotonic() - self._last_in_browser > DOUBLE_CLICK:
            self._act()

    def _note_the_time(self, *_: Any) -> None:
        self._last_in_browser = monotonic()


class TagPicker(widgets.HBox):
    """A menu that adds a tag to `value`, and for each chosen tag a button that takes it out."""

    value = traitlets.List(traitlets.Unicode())

    def __init__(self, prompt: str, tags: list[str]):
        options = [(prompt, ""), *((tag, tag) for tag in tags)]
        self.menu = widgets.Dropdown(options=options, layout={"width": "9em"})
        self.chosen = widgets.HBox(layout=WRAP)
        super().__init__([self.menu, self.chosen], layout=WRAP | {"margin": "0 1em 0 0"})
        self.menu.observe(self._add, "value")
        self.observe(self._draw, "value")

    def _add(self, change: Any) -> None:
        if change.new:
            self.menu.value = ""
            self.value = list(dict.fromkeys([*self.value, change.new]))

    def _remove(self, tag: str) -> None:
        self.value = [other for other in self.value if other != tag]

    def _draw(self, _: Any) -> None:
        refill(
            self.chosen, [OneClick(f"{tag} ×", partial(self._remove, tag)) for tag in self.value]
        )


class Row(widgets.HBox):
    """An item's title, a note under it, and buttons that show and change its rating."""

    def __init__(
        self, item: str, title: str, levels: dict[float, str], rate: Callable[[str, Any], None]
    ):
        self.item, self.title, self.levels, self._is_showing = item, title, levels, False
        self.label = widgets.HTML(layout={"flex": "1 1 15em", "min_width": "0"})
        self.stars = widgets.ToggleButtons(
            options=[("skip", None)],
            style={"button_width": "auto"},
            layout={"flex": "0 1 auto", "width": "auto"},
        )
        self.stars.add_class("atrbm-stars")

        def clicked(change: Any) -> None:
            if not self._is_showing:
                rate(item, change.new)

        self.stars.observe(clicked, "value")
        super().__init__([self.label, self.stars], layout=WRAP)
        self.add_class("atrbm-row")
        self.annotate("")

    def annotate(self, note: str) -> None:
        """Put `note` under the title."""
        small = f'<br><small style="opacity:.8">{escape(note)}</small>' if note else ""
        self.label.value = f"<b>{escape(self.title or self.item)}</b>{small}"

    def show(self, rating: float | None) -> None:
        """Mark this `rating`, without telling anyone."""
        levels = self.levels if rating is None else {rating: f"{rating:.3g}"} | self.levels
        first = ("skip" if rating is None else "clear", None)
        options = (first, *((levels[level], level) for level in sorted(levels)))
        self._is_showing = True
        try:
            with self.stars.hold_sync():
                self.stars.options = options
                self.stars.value = rating
        finally:
            self._is_showing = False


def levels_of(data: Dataset) -> dict[float, str]:
    """The ratings on offer, with their labels: those of the scale if they are few, or ten steps."""
    low, high = data.scale
    if data.kind != "stars":
        return {low: "no", high: "yes"}
    given, levels = pd.unique(data.stars), np.linspace(low, high, MOST_LEVELS)
    for step in (0.5, 1):  # of two that fit, the coarser
        grid = np.arange(high, low - 1e-9, -step)
        if 2 <= len(grid) <= MOST_LEVELS and np.isin(given, grid).all():
            levels = grid
    levels[abs(levels - data.liked).argmin()] = data.liked
    return {level: f"{level:.3g}" for level in sorted({*levels.round(9).tolist(), high})}


def bars(taste: pd.Series, ratings: str) -> str:
    """The strongest opinions, as bars to the left and right of a middle line. A side is 1 long."""
    size, rows = taste.abs(), []
    for tag, value in taste[
        taste.index.isin(size[size >= 0.005].nlargest(MOST_BARS).index)
    ].items():
        bar = f"margin-left:{0.5 + min(value, 0) / 2:.0%};width:{abs(value) / 2:.1%};height:.8em"
        rows.append(
            f'<tr><td>{escape(tag)}</td><td style="width:7em;background:#8882">'
            f'<div style="{bar};background:{FOND if value > 0 else AVERSE}"></div></td>'
            f'<td style="text-align:right;white-space:nowrap">{signed(value, 2)}</td></tr>'
        )
    unit = "<small>from −1, the lowest rating, to +1, the top</small>" if rows else ""
    return f"<b>Your taste</b>, from {ratings}<br>{unit}<table>{''.join(rows)}</table>"


def refill(box: widgets.Box, rows: list[Any]) -> None:
    """Give a box these rows, and close the ones that leave, which the kernel would keep."""
    old, box.children = [row for row in box.children if row not in rows], rows
    while old:
        widget = old.pop()
        old += [*getattr(widget, "children", ())]
        old += [getattr(widget, part) for part in ("layout", "style") if hasattr(widget, part)]
        widget.close()
