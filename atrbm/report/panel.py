"""The JupyterLab panel in which a person searches."""

from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from atrbm.data import Dataset
from atrbm.errors import AtrbmError, Occupied
from atrbm.keys import derive
from atrbm.models.interface import Model
from atrbm.models.registry import as_model, make_model
from atrbm.report import panel_parts as parts
from atrbm.report.panel_parts import WRAP, OneClick, Row, TagPicker, refill
from atrbm.report.words import counted
from atrbm.search import saved
from atrbm.search.reasons import in_words, profile, reasons
from atrbm.search.session import Search
from atrbm.search.titles import Titles
from atrbm.settings import Settings

MODELS = {"hybrid": "hybrid (ours)", "AtRBMIEDA": "AtRBMIEDA (the paper's)"}
PAGE, LISTED = 10, 10  # items on a page; ratings that are listed before "Show more"
_OPEN: dict[tuple, Panel] = {}  # this kernel's panels, by file and data


class Panel:
    """Find titles, rate pages, steer, and save or resume the search.

    Parameters:
        data: a `Dataset`.
        path: the file for Save and Resume; by default "my_search.json".
        settings: a `Settings`; by default the paper's.
        seed: for the models and the search; by default 0.

    A rating is in `search` as soon as it is clicked. A second panel for the same `path` and data,
    as when the cell is run again, takes the search over.
    """

    search: Search
    _safe: tuple  # the state that may be dropped without a question

    def __init__(
        self,
        data: Dataset,
        path: str | Path = "my_search.json",
        settings: Settings | None = None,
        seed: int = 0,
    ):
        self.data, self.settings, self.seed = data, settings, seed
        self.titles, self.levels = Titles(data), parts.levels_of(data)
        self._models: dict[str, Model] = {}
        self._classes = {
            type(as_model(name)).__name__: name
            for name in MODELS
            if not as_model(name).obstacle(data)
        }
        self._offer: Callable[[], str] | None = None  # what the button `confirm` would do
        self._explained: tuple = ()  # the page and the ratings that its reasons are true of
        self._is_drawing, self._listed = False, LISTED
        self._build(str(path))

        key = (Path(path).expanduser().resolve(), data.digest)
        earlier, _OPEN[key] = _OPEN.get(key), self
        if earlier:
            self.widget: widgets.VBox = earlier.widget  # wherever it is shown, it stays alive
            self.search, self._safe = earlier.search, earlier._safe
            self.file.value = earlier.file.value
            self.search.model = self._model(earlier.switch.value)
            message = "Your search goes on."
        else:
            # With a fixed id, the output that a notebook was saved with finds it after a reload.
            self.widget = widgets.VBox(model_id=f"atrbm-panel-{derive(path, len(_OPEN))}")
            message = self._start()
        self.widget.add_class("atrbm-panel")
        refill(self.widget, self._parts)
        self._draw()
        self._say(message)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        text = "The search panel. Run this cell in JupyterLab; a search that was begun goes on."
        return {**self.widget._repr_mimebundle_(**options), "text/plain": text}

    def _build(self, path: str) -> None:
        options = [(MODELS[name], name) for name in self._classes.values()]
        self.switch = widgets.ToggleButtons(options=options, style={"button_width": "auto"})
        self.only = TagPicker("Only …", self.data.every_tag)
        self.without = TagPicker("Without …", self.data.every_tag)
        self.novelty = widgets.FloatSlider(max=1, description="Novelty", continuous_update=False)
        self.finder = widgets.Text(
            placeholder="Type a title that you know, then Enter",
            continuous_update=False,
            layout={"width": "24em", "max_width": "98%"},
        )
        self.switch.observe(self._action(self._change_model), "value")
        self.finder.observe(self._action(self._find), "value")
        for control in (self.only, self.without, self.novelty):
            control.observe(self._action(self._steer), "value")

        self.file = widgets.Text(path, layout={"width": "13em"})
        self.next = OneClick("Next page", self._action(self._next_page), button_style="primary")
        self.undo = OneClick("Undo", self._action(self._undo), tooltip="Back one page")
        self.save = OneClick("Save", self._action(self._save))
        self.resume = OneClick("Resume", self._action(self._resume))
        self.new = OneClick("New search", self._action(partial(self._unless_unsaved, self._start)))
        self.confirm = OneClick(
            "", lambda: self._action(self._offer or str)(), button_style="danger"
        )
        self.more = OneClick("Show more", self._action(self._show_more))

        self.found, self.page, self.rated = widgets.VBox(), widgets.VBox(), widgets.VBox()
        for name in ("found", "page", "rated"):
            getattr(self, name).add_class(f"atrbm-{name}")
        self.heading, self.status, self.count = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self.taste = widgets.HTML(layout={"flex": "0 1 18em", "margin": "0 0 0 1em"})

        tags = [self.only, self.without] if self.data.tag_names else []
        steering = widgets.HBox([*tags, self.novelty], layout=WRAP)
        buttons = [self.next, self.undo, self.new, self.file, self.save, self.resume]
        left = [
            self.finder,
            self.found,
            self.heading,
            self.page,
            widgets.HBox(buttons, layout=WRAP),
        ]
        left += [self.status, self.confirm, self.count, self.rated, self.more]
        column = widgets.VBox(left, layout={"flex": "1 1 30em", "min_width": "0"})
        body = widgets.HBox([column, self.taste], layout=WRAP | {"align_items": "flex-start"})
        self._parts = [widgets.HTML(parts.STYLE), self.switch, steering, body]

    # Actions. Each returns what to tell the person.

    def _start(self) -> str:
        self.search = Search(self._model(self.switch.value), seed=self.seed)
        refill(self.rated, [])
        self._safe = self._state()
        return "Rate a few titles that you know, or go straight to a page."

    def _rate(self, item: str, rating: float | None) -> str:
        if rating is None:
            self.search.forget(item)
        else:
            self.search.tell({item: rating})
        return ""

    def _find(self) -> str:
        found, are_guesses = self.titles.find(self.finder.value)
        rows: list[Any] = [self._row(item, title) for item, title in found.items()]
        if are_guesses:
            said = "No title has those words." + (" These are guesses:" if rows else "")
            rows.insert(0, widgets.HTML(said))
        refill(self.found, rows)
        return ""

    def _next_page(self) -> str:
        if self.search.ask(PAGE).empty:
            is_filtered = self.search.only or self.search.without
            return "No items are left with these tags." if is_filtered else "No items are left."
        self.finder.value = ""
        return "Rate what you know, and skip the rest."

    def _undo(self) -> str:
        self.search.back()
        if made_by := self._classes.get(self.search.page_model or ""):
            self._use(made_by)
        return "Went back one page. Your ratings are kept."

    def _steer(self) -> str:
        tags = {"only": self.only.value, "without": self.without.value}
        self.search.steer(**tags, novelty=self.novelty.value)
        return "That counts from the next page on."

    def _change_model(self) -> str:
        self._use(self.switch.value)
        return f"The next page will be by {MODELS[self.switch.value]}."

    def _use(self, name: str) -> None:
        if not self._model(name).has_novelty:
            self.search.steer(novelty=0)
        if self._model(name) is not self.search.model:
            self.search.model = self._model(name)

    def _save(self, path: str | None = None) -> str:
        """A `path` is given once the person has agreed to replace that file."""
        try:
            self.search.save(path or self.file.value, overwrite=path is not None)
        except Occupied:
            question = f"{self.file.value} holds something else. Type another name, or:"
            return self._ask(question, "Replace that file", partial(self._save, self.file.value))
        self._safe = self._state()
        return f"Saved to {path or self.file.value}."

    def _resume(self) -> str:
        path = self.file.value
        kind = saved.read(Path(path).expanduser(), len(self.data.items)).model
        search = Search.load(path, self._model(self._classes.get(kind, "hybrid")))

        def take_over() -> str:
            self.search = search
            refill(self.rated, [])
            self._safe = self._state()
            return f"Resumed from {path}."

        return self._unless_unsaved(take_over)

    def _show_more(self) -> str:
        self._listed += 5 * LISTED
        return ""

    def _unless_unsaved(self, act: Callable[[], str]) -> str:
        if self._state() == self._safe:
            return act()
        return self._ask("This search is not saved. Press Save, or:", "Drop this search", act)

    def _ask(self, question: str, answer: str, act: Callable[[], str]) -> str:
        """The answer has a button of its own, which no double click can reach."""
        self.confirm.description, self._offer = answer, act
        return question

    def _action(self, act: Callable[..., str]) -> Callable[..., None]:
        """A callback that acts, draws, and shows the outcome or the error."""

        def callback(*_: Any) -> None:
            if self._is_drawing:
                return
            self._offer = None
            try:
                try:
                    message = act()
                finally:
                    self._draw()
            except Exception as error:  # in a callback, Jupyter would show nothing at all
                kind = "" if isinstance(error, AtrbmError) else f"{type(error).__name__}: "
                self.status.value = (
                    f'<b style="color:{parts.AVERSE}">{escape(f"{kind}{error}")}</b>'
                )
            else:
                self._say(message)

        return callback

    # Drawing

    def _say(self, message: str) -> None:
        self.status.value = escape(message)

    def _draw(self) -> None:
        """Make every widget agree with the search."""
        search, history = self.search, self.search.history
        self._is_drawing = True
        try:
            self.switch.value = self._classes[type(search.model).__name__]
            self.only.value, self.without.value = search.only, search.without
            self.novelty.value, self.novelty.disabled = search.novelty, not search.model.has_novelty
        finally:
            self._is_drawing = False
        self.confirm.layout.display = None if self._offer else "none"
        self.more.layout.display = None if len(history) > self._listed else "none"
        self.undo.disabled = not search.rounds
        self.taste.value = parts.bars(profile(search), counted(len(history), "rating"))
        self.count.value = f"<b>Your {counted(len(history), 'rating')}</b>" if history else ""
        self._draw_ratings(history)
        self._draw_page(history)
        for row in (*self.found.children, *self.page.children, *self.rated.children):
            if isinstance(row, Row):
                row.show(history.get(row.item))

    def _draw_ratings(self, history: dict[str, float]) -> None:
        """The newest first. A row whose rating changes stays where it is."""
        rows = {row.item: row for row in self.rated.children if row.item in history}
        wanted = list(history)[::-1][: self._listed]
        new = [item for item in wanted if item not in rows]
        just_rated = [item for item in new if item == wanted[0]]
        order = list(dict.fromkeys([*just_rated, *rows, *new]))
        titles = self.data.items.title
        listed = [rows.get(item) or self._row(item, titles[item]) for item in order[: self._listed]]
        refill(self.rated, listed)

    def _draw_page(self, history: dict[str, float]) -> None:
        page, made_by = self.search.page, self._classes.get(self.search.page_model or "")
        items = list(page.item_id)
        if items != [row.item for row in self.page.children]:
            refill(self.page, list(map(self._row, items, page.title, strict=True)))
        by = f", by {MODELS[made_by]}" if made_by else ""
        self.heading.value = f"<b>Page {self.search.rounds}</b>{escape(by)}" if items else ""

        others = {item: rating for item, rating in history.items() if item not in items}
        if items and (items, others) != self._explained:
            why = reasons(self.search, items, self._model(made_by) if made_by else None)
            for row, reason in zip(self.page.children, why.itertuples(index=False), strict=True):
                row.annotate(in_words(*reason))
        self._explained = (items, others)

    def _row(self, item: str, title: str) -> Row:
        def rate(item: str, rating: float | None) -> None:
            self._action(partial(self._rate, item, rating))()

        return Row(item, title, self.levels, rate)

    def _state(self) -> tuple:
        return self.search.history, self.search.shown

    def _model(self, name: str) -> Model:
        if name not in self._models:
            self._models[name] = make_model(name, self.settings, self.seed).fit(self.data)
        return self._models[name]
