"""The panel: its logic through the widgets, and the whole of it in JupyterLab and Chromium."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect, sync_playwright

from atrbm import Dataset
from atrbm.data import simulate
from atrbm.report.panel import Panel

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip
MARKUP = "<u>$x$ & y</u>"
CELL = f"""
import atrbm
from atrbm.report.panel import Panel
data = atrbm.data.simulate(users=30, items=150, mean_ratings=30)
items = data.items.assign(
    title=data.items.title + {MARKUP!r},
    tags=data.items.tags.map(lambda tags: [tag + "<u>" for tag in tags]),
)
halves = data.ratings.assign(rating=data.ratings.rating - data.ratings.index % 2 / 2)
panel = Panel(atrbm.Dataset.from_frames(halves, items))
panel
"""


@pytest.fixture(scope="module")
def data():
    return simulate(users=30, items=45, mean_ratings=20)


@pytest.fixture
def panel(data, tmp_path):
    return Panel(data, tmp_path / "search.json")


def rows(box):
    return [row for row in box.children if hasattr(row, "stars")]


def test_undo_goes_back_a_page_and_loses_no_rating(panel):
    panel.finder.value = "item 12"
    rows(panel.found)[0].stars.value = 5
    panel.next.click()
    first = panel.search.page
    panel.next.click()
    rated = rows(panel.page)[0]
    rated.stars.value = 1
    panel.undo.click()
    assert panel.search.page.equals(first)
    panel.undo.click()
    assert panel.undo.disabled and not panel.page.children
    assert panel.search.history == {"i12": 5, rated.item: 1} and "2 ratings" in panel.taste.value

    newest, oldest = rows(panel.rated)
    oldest.stars.value = 2
    assert rows(panel.rated) == [newest, oldest] and panel.search.history["i12"] == 2
    newest.stars.value = None
    assert panel.search.history == {"i12": 2} and rows(panel.rated) == [oldest]


def test_resume_restores_the_model_the_steering_the_page_and_its_ratings(data, panel, tmp_path):
    panel.without.value, panel.novelty.value = ["tag00"], 0.5
    panel.switch.value = "AtRBMIEDA"
    panel.next.click()
    assert not data.has_any(["tag00"])[data.items.index.isin(panel.search.shown)].any()
    rows(panel.page)[2].stars.value = 4
    panel.save.click()
    later = Panel(data, tmp_path / "other.json")
    later.file.value = panel.file.value
    later.resume.click()
    assert (later.switch.value, later.without.value) == ("AtRBMIEDA", ["tag00"])
    assert rows(later.page)[2].stars.value == 4 and later.novelty.disabled
    for one in (panel, later):
        one.next.click()
    assert later.search.page.equals(panel.search.page) and later.search.rounds == 2


def test_a_question_lapses_with_any_other_action(panel):
    panel.next.click()
    panel.new.click()
    assert "not saved" in panel.status.value
    panel.next.click()
    panel.confirm.click()
    assert panel.search.rounds == 2 and panel.confirm.layout.display == "none"
    panel.file.value = "<u>missing.json"
    panel.resume.click()
    assert "cannot read &lt;u&gt;" in panel.status.value


def test_the_end_of_the_pool(panel):
    for _ in range(7):
        panel.next.click()
    assert panel.status.value == "No items are left." and len(set(panel.search.shown)) == 45


@pytest.mark.parametrize(
    ("stars", "scale", "levels"),
    [
        ([1, 5], (1, 5), [1, 2, 3, 4, 5]),
        ([0.5, 5], (0.5, 5), [n / 2 for n in range(1, 11)]),
        ([3, 97], (0, 100), list(range(0, 101, 10))),
        ([1, 1], None, [0, 1]),
    ],
)
def test_the_buttons_fit_the_scale(data, tmp_path, stars, scale, levels):
    ratings = data.ratings.assign(rating=np.resize(stars, len(data.ratings)))
    panel = Panel(Dataset.from_frames(ratings, scale=scale), tmp_path / "search.json")
    panel.next.click()
    assert len(panel.switch.options) == 1 and list(panel.levels) == levels
    assert f"<b>{panel.search.shown[0]}</b>" in rows(panel.page)[0].label.value


@contextmanager
def jupyterlab(folder):
    """The address of a private JupyterLab on loopback, with `folder`/panel.ipynb open."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    options = {
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.port": port,
        "ServerApp.port_retries": 0,
        "ServerApp.allow_root": True,
        "LabApp.expose_app_in_browser": True,
        "LabApp.news_url": None,
        "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "LabApp.extension_manager": "readonly",
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser"]
    command += [f"--{name}={value}" for name, value in options.items()]
    kinds = ("CONFIG", "DATA", "RUNTIME")
    private = {f"JUPYTER_{kind}_DIR": str(folder / ".jupyter") for kind in kinds}
    environment = os.environ | private | {"JUPYTER_TOKEN": token}
    trust = [sys.executable, "-m", "nbformat.sign", "panel.ipynb"]
    subprocess.run(trust, cwd=folder, env=environment, check=True)
    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        try:
            for _ in range(600):
                assert server.poll() is None, "JupyterLab did not start"
                with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/lab/tree/panel.ipynb?token={token}"
        finally:
            server.terminate()


class Tab:
    """The panel in a browser tab."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.panel, self.titles = page.locator(".atrbm-panel"), page.locator(".atrbm-page b")

    def run_cell(self, number):
        self.page.get_by_text("| Idle").wait_for()
        self.page.locator(".jp-Notebook .jp-InputPrompt").nth(number).click()
        self.page.keyboard.press("Control+Enter")

    def button(self, label, within=".atrbm-panel"):
        return self.page.locator(f"{within} button", has_text=re.compile(rf"^\s*{label}\s*$")).first

    def press(self, label, within=".atrbm-panel", says=None):
        self.button(label, within).click()
        if says:
            expect(self.panel).to_contain_text(says)
        self.page.wait_for_timeout(100 if within != ".atrbm-panel" else 550)  # no double click

    def find(self, title):
        self.panel.get_by_placeholder("Type a title").fill(title)
        self.page.keyboard.press("Enter")
        expect(self.page.locator(".atrbm-found b").first).to_contain_text(title)

    def chosen(self, within):
        return self.page.locator(f"{within} button.mod-active").first

    def shown(self):
        expect(self.titles).to_have_count(10)
        return self.titles.all_inner_texts()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The notebook on disk is one that was run, and saved, by an earlier kernel."""
    if not BROWSER:
        pytest.skip("no chromium on PATH: the panel is not tested in a browser")
    folder = tmp_path_factory.mktemp("lab")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    NotebookClient(notebook, store_widget_state=False).execute(cwd=folder)
    notebook.cells.append(nbformat.v4.new_code_cell("panel.search.ask = None"))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "panel.ipynb")
    expect.set_options(timeout=30_000)
    with jupyterlab(folder) as address, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=BROWSER, args=FLAGS)
        page = browser.new_page(viewport={"width": 960, "height": 1600})
        page.set_default_timeout(60_000)
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(address)
        tab = Tab(page, folder)
        tab.run_cell(0)
        tab.panel.wait_for()
        yield tab
        browser.close()


@pytest.fixture
def tab(lab):
    """A new search, on its first page after one rating."""
    lab.press("New search")
    if lab.button("Drop this search").is_visible():
        lab.press("Drop this search")
    expect(lab.panel).to_contain_text("from 0 ratings")
    lab.find("Item 123")
    lab.press("4.5", ".atrbm-found", says="from 1 rating")
    lab.press("Next page", says="Page 1")
    return lab


@pytest.mark.slow
def test_a_reload_and_a_second_run_of_the_cell_keep_the_search(tab):
    first = tab.shown()
    assert all(title.endswith(MARKUP) for title in first) and not tab.panel.locator("u").count()
    tab.page.reload()
    expect(tab.titles).to_have_text(first)
    tab.run_cell(0)
    expect(tab.panel).to_contain_text("Your search goes on")
    expect(tab.titles).to_have_text(first)
    tab.press("1", ".atrbm-page", says="from 2 ratings")


@pytest.mark.slow
def test_undo_and_the_switch_lose_and_repeat_nothing(tab):
    first = tab.shown()
    tab.press("AtRBMIEDA.*")
    tab.press("Next page", says="Page 2, by AtRBMIEDA")
    second = tab.shown()
    tab.press("2", ".atrbm-page", says="from 2 ratings")
    tab.press("hybrid.*")
    tab.press("Next page", says="Page 3, by hybrid")
    assert len({*first, *second, *tab.shown()}) == 30
    tab.press("Undo", says="Page 2, by AtRBMIEDA")
    expect(tab.chosen(".atrbm-page")).to_have_text("2")
    tab.press("Undo", says="Page 1, by hybrid")
    tab.press("Undo")
    expect(tab.page.locator(".atrbm-rated b")).to_have_count(2)
    tab.press("clear", ".atrbm-rated", says="Your 1 rating")


@pytest.mark.slow
def test_a_chosen_tag_steers_the_next_page(tab):
    tab.panel.locator("select").first.select_option(label="tag03<u>")
    expect(tab.panel).to_contain_text("counts from the next page")
    tab.press("Next page", says="Page 2")
    data = simulate(users=30, items=150, mean_ratings=30)
    tagged = set(data.items.title[data.has_any(["tag03"])] + MARKUP)
    assert set(tab.titles.all_inner_texts()) <= tagged and not tab.panel.locator("u").count()
    expect(tab.panel.locator("select option:checked").first).to_have_text("Only …")
    tab.press("tag03<u> ×", says="counts from the next page")
    expect(tab.button("tag03<u> ×")).to_have_count(0)


@pytest.mark.slow
def test_an_item_has_one_rating_wherever_it_shows(tab):
    tab.find(tab.shown()[0])
    tab.press("3", ".atrbm-found")
    expect(tab.chosen(".atrbm-page")).to_have_text("3")
    tab.press("0.5", ".atrbm-page")
    for place in (".atrbm-found", ".atrbm-rated"):
        expect(tab.chosen(place)).to_have_text("0.5")


@pytest.mark.slow
def test_double_clicks_and_saving(tab):
    tab.button("Next page").dblclick(delay=60)
    tab.press("Save", says="Saved to my_search.json")
    expect(tab.panel).to_contain_text("Page 2")
    before = (tab.folder / "my_search.json").read_bytes()
    tab.press("1", ".atrbm-page", says="from 2 ratings")
    expect(tab.panel).not_to_contain_text("Saved to")

    tab.button("Resume").dblclick(delay=60)
    expect(tab.panel).to_contain_text("not saved")
    tab.press("New search", says="from 2 ratings")
    tab.press("Drop this search", says="from 0 ratings")
    tab.press("Save", says="holds something else")
    assert (tab.folder / "my_search.json").read_bytes() == before
    tab.press("Replace that file", says="Saved to")
    assert json.loads((tab.folder / "my_search.json").read_bytes())["log"] == []


@pytest.mark.slow
@pytest.mark.parametrize("theme", ["Dark", "Light"])
def test_at_960_pixels_every_button_shows_and_the_chosen_one_stands_out(tab, theme):
    tab.page.evaluate(
        f"jupyterapp.commands.execute('apputils:change-theme', {{theme: 'JupyterLab {theme}'}})"
    )
    expect(tab.page.locator("body")).to_have_attribute("data-jp-theme-name", f"JupyterLab {theme}")
    tab.press("4", ".atrbm-page", says="from 2 ratings")
    right = "e => e.getBoundingClientRect().right"
    edges = tab.panel.locator("button:visible").evaluate_all(f"all => all.map({right})")
    assert len(edges) > 100 and max(edges) <= tab.panel.evaluate(right) <= 960

    def colour(button):
        text = button.evaluate("e => getComputedStyle(e).backgroundColor")
        return np.array(re.findall(r"\d+", text)[:3], int)

    assert (
        abs(colour(tab.chosen(".atrbm-page")) - colour(tab.button("1", ".atrbm-page"))).max() > 120
    )
    tab.page.screenshot(path=tab.folder / f"{theme}.png")


@pytest.mark.slow
def test_any_error_is_shown(tab):
    tab.run_cell(1)
    tab.press("Next page", says="TypeError")
