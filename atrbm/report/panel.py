"""The JupyterLab panel in which a person searches. Titles, tags and messages are escaped."""

from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.errors import AtrbmError
from atrbm.models.interface import Model
from atrbm.models.registry import as_model, make_model
from atrbm.report.words import counted
from atrbm.search import saved
from atrbm.search.recommend import profile, reasons
from atrbm.search.session import Search
from atrbm.search.titles import Titles
from atrbm.settings import Settings

MODELS = {"hybrid": "hybrid (ours)", "AtRBMIEDA": "AtRBMIEDA (the paper's)"}
PAGE, PROFILE = 10, 12  # items on a page, tags in the profile
FOND, AVERSE = "#4477aa", "#cc6677"


class Panel:
    """Find titles, rate pages, and save or resume the search.

    Parameters:
        data: a `Dataset`.
        path: the file for Save and Resume; by default "my_search.json".
        settings: a `Settings`; by default the paper's.
        seed: for the models and the search; by default 0.

    Ratings wait in `draft` until the next page is asked for; saving keeps them too.
    """

    def __init__(
        self,
        data: Dataset,
        path: str | Path = "my_search.json",
        settings: Settings | None = None,
        seed: int = 0,
    ):
        self.data, self.settings, self.seed = data, settings, seed
        self.titles, self.levels = Titles(data), _levels(data)
        self._models: dict[str, Model] = {}
        self.search = Search(self._model("hybrid"), seed=seed)
        self.draft: dict[str, float] = {}
        self._safe = self._state()  # what may be dropped: it was saved, or the person was warned

        names = [name for name in MODELS if not as_model(name).obstacle(data)]
        self.switch = widgets.ToggleButtons(
            options=[(MODELS[name], name) for name in names], style={"button_width": "auto"}
        )
        self.switch.observe(self._action(self._change_model), "value")
        self.finder = widgets.Text(
            placeholder="Type a title that you know, then Enter",
            continuous_update=False,
            layout={"width": "24em"},
        )
        self.finder.observe(lambda _: self._draw_found(), "value")
        self.file = widgets.Text(str(path), layout={"width": "16em"})
        self.next = self._button("Next page", self._next_page, button_style="primary")
        self.undo = self._button("Undo", self._undo)
        self.save = self._button("Save", self._save)
        self.resume = self._button("Resume", self._resume)
        self.found, self.page = widgets.VBox(), widgets.VBox()
        self.heading, self.status = widgets.HTML(), widgets.HTML()
        self.taste = widgets.HTML(layout={"flex": "0 0 17em", "margin": "0 0 0 1.5em"})
        self.page.add_class("atrbm-page")
        self.found.add_class("atrbm-found")

        wrap = {"flex_flow": "row wrap"}
        buttons = widgets.HBox(
            [self.next, self.undo, self.file, self.save, self.resume], layout=wrap
        )
        left = [self.finder, self.found, self.heading, self.page, buttons, self.status]
        body = widgets.HBox([widgets.VBox(left, layout={"flex": "1 1 0"}), self.taste])
        self.widget = widgets.VBox([self.switch, body])
        self.widget.add_class("atrbm-panel")
        self._draw("Rate a few titles that you know, or go straight to a page.")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        text = "The search panel. Run this notebook in JupyterLab to use it."
        return {**self.widget._repr_mimebundle_(**options), "text/plain": text}

    def _next_page(self) -> str:
        if not (self.draft or self.search.remaining):
            return "No items are left."
        self.search.tell(self.draft)
        self.draft, self.finder.value = {}, ""
        if self.search.ask(PAGE).empty:
            return "No items are left."
        return "Rate what you know, and skip the rest."

    def _undo(self) -> str:
        self.draft = self.search.undo()
        return "Went back one page."

    def _change_model(self) -> str:
        model = self._model(self.switch.value)
        if model is not self.search.model:
            self.search.model = model
            if self.search.rounds and not self.search.answered:  # the same page, by this model
                self.search.tell(self.search.undo())
                self.search.ask(PAGE)
        return f"Now searching with {MODELS[self.switch.value]}."

    def _save(self) -> str:
        self.search.tell(self.draft)
        try:
            self.search.save(self.file.value)
        finally:
            self.search.undo()
        self._safe = self._state()
        return f"Saved to {self.file.value}."

    def _resume(self) -> str:
        kind = saved.read(Path(self.file.value).expanduser()).model
        names = [name for _, name in self.switch.options if type(as_model(name)).__name__ == kind]
        name = names[0] if names else self.switch.value
        search = Search.load(self.file.value, self._model(name))
        if self._state() != self._safe:
            self._safe = self._state()
            return "This search is not saved. Press Resume again to drop it."
        self.search, self.draft = search, search.undo() if search.answered else {}
        self.switch.value, self._safe = name, self._state()
        return f"Resumed from {self.file.value}."

    def _state(self) -> tuple:
        return self.search.history, self.search.shown, dict(self.draft)

    def _model(self, name: str) -> Model:
        if name not in self._models:
            self._models[name] = make_model(name, self.settings, self.seed).fit(self.data)
        return self._models[name]

    def _button(self, label: str, act: Callable[[], str], **style: str) -> widgets.Button:
        button = widgets.Button(description=label, layout={"width": "auto"}, **style)
        button.on_click(self._action(act))
        return button

    def _action(self, act: Callable[[], str]) -> Callable[[Any], None]:
        """A callback that acts, redraws, and shows the outcome or the error."""

        def callback(_: Any) -> None:
            try:
                message = act()
            except AtrbmError as error:
                self.status.value = f'<b style="color:{AVERSE}">{escape(str(error))}</b>'
            else:
                self._draw(message)

        return callback

    def _draw(self, message: str) -> None:
        page, count = self.search.page, len(self.search.history)
        why = reasons(self.search, page.item_id)
        notes = map(_reason, why.tags, why.because)
        _replace(self.page, list(map(self._row, page.item_id, page.title, notes)))
        self._draw_found()
        self.heading.value = f"<b>Page {self.search.rounds}</b>" if len(page) else ""
        self.taste.value = _bars(profile(self.search), count)
        self.undo.disabled = not (self.search.rounds or self.search.answered)
        self.status.value = escape(message)

    def _draw_found(self) -> None:
        rows = [self._row(*found) for found in self.titles.find(self.finder.value).items()]
        if self.finder.value.strip() and not rows:
            rows = [widgets.HTML("No title is like that.")]
        _replace(self.found, rows)

    def _row(self, item: str, title: str, note: str = "") -> widgets.HBox:
        told = self.search.history.get(item)
        rating = self.draft.get(item, told)
        levels = sorted({*self.levels, *([] if rating is None else [rating])})
        options: list[tuple] = [(f"{level:g}", level) for level in levels]
        if told is None:
            options.insert(0, ("skip", None))
        stars = widgets.ToggleButtons(
            options=options,
            value=rating,
            style={"button_width": "auto"},
            layout={"flex": "0 0 auto"},
        )

        def rate(change: Any) -> None:
            self.draft.pop(item, None)
            if change.new is not None:
                self.draft[item] = change.new

        stars.observe(rate, "value")
        text = (
            f'<b>{escape(title or item)}</b><br><small style="opacity:.75">{escape(note)}</small>'
        )
        label = widgets.HTML(f'<div style="line-height:1.3">{text}</div>', layout={"flex": "1 1 0"})
        return widgets.HBox([label, stars], layout={"align_items": "center"})


def _levels(data: Dataset) -> list[float]:
    """The ratings on offer: the scale's whole numbers if they are few, or else five steps."""
    low, high = data.scale
    whole = np.arange(np.ceil(low), min(high, low + 12) + 1e-9)
    if 2 <= len(whole) <= 11 and whole[-1] == high:
        return whole.tolist()
    return np.unique(np.linspace(low, high, 5)).tolist()


def _reason(tags: list[str], because: list[str]) -> str:
    parts = []
    if tags:
        parts.append(f"You like {', '.join(tags)}.")
    if because:
        parts.append(f"Near {' and '.join(because)}.")
    return " ".join(parts) or "Not tied to anything that you liked so far."


def _bars(taste: pd.Series, count: int) -> str:
    """The strongest tastes, for and against, as bars."""
    size = taste.abs()
    strongest = taste[taste.index.isin(size[size > size.max() / 25].nlargest(PROFILE).index)]
    rows = [
        f'<tr><td>{escape(tag)}</td><td style="width:6em"><div style="height:.8em;'
        f"width:{abs(value) / size.max():.0%};background:{FOND if value > 0 else AVERSE}"
        f'"></div></td><td style="text-align:right">{value:.2f}</td></tr>'
        for tag, value in strongest.items()
    ]
    unit = f"<small>{taste.name}</small>" if rows else ""
    table = f'<table style="line-height:1.5">{"".join(rows)}</table>'
    return f"<b>Your taste</b>, from {counted(count, 'rating')}<br>{unit}{table}"


def _replace(box: widgets.Box, rows: list[widgets.Widget]) -> None:
    """Swap a box's rows, and close the old ones, which the kernel would otherwise keep."""
    old, box.children = list(box.children), rows
    while old:
        widget = old.pop()
        old += [*getattr(widget, "children", ())]
        old += [getattr(widget, part) for part in ("layout", "style") if hasattr(widget, part)]
        widget.close()
