"""The panel: its logic through the widgets, and the whole of it in JupyterLab and Chromium."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace

import nbformat
import pytest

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
Panel(atrbm.Dataset.from_frames(data.ratings, items))
"""


@pytest.fixture(scope="module")
def data():
    return simulate(users=30, items=45, mean_ratings=20)


@pytest.fixture
def panel(data, tmp_path):
    return Panel(data, tmp_path / "search.json")


def stars(box):
    return [row.children[1] for row in box.children]


def test_find_rate_and_undo(panel):
    panel.finder.value = "item 12"
    stars(panel.found)[0].value = 5
    panel.next.click()
    first = panel.search.page
    assert panel.search.history == {"i12": 5} and len(panel.page.children) == 10
    assert "Near Item 12" in "".join(row.children[0].value for row in panel.page.children)

    taste = panel.taste.value
    stars(panel.page)[0].value, stars(panel.page)[1].value = 1, 4
    stars(panel.page)[1].value = None
    panel.next.click()
    assert panel.search.history == {"i12": 5, first.item_id[0]: 1} and panel.taste.value != taste

    panel.undo.click()
    assert panel.search.page.equals(first) and panel.taste.value == taste
    assert stars(panel.page)[0].value == 1
    panel.undo.click()
    assert panel.undo.disabled and not panel.page.children


def test_the_switch_redoes_the_page_with_the_other_model(panel):
    panel.draft["i12"] = 5
    panel.next.click()
    ours = panel.search.page
    panel.switch.value = "AtRBMIEDA"
    assert panel.search.rounds == 1 and not panel.search.page.item_id.equals(ours.item_id)
    panel.switch.value = "hybrid"
    assert panel.search.page.equals(ours)


def test_resume_restores_the_model_the_page_and_ratings_not_yet_sent(data, panel):
    panel.switch.value = "AtRBMIEDA"
    panel.next.click()
    stars(panel.page)[2].value = 4
    panel.save.click()
    later = Panel(data, panel.file.value)
    later.resume.click()
    assert later.switch.value == "AtRBMIEDA" and stars(later.page)[2].value == 4
    for one in (panel, later):
        one.next.click()
    assert later.search.page.equals(panel.search.page) and later.search.rounds == 2


def test_nothing_is_lost_without_a_warning(data, panel):
    panel.save.click()
    other = Panel(data, panel.file.value)
    other.next.click()
    other.save.click()
    assert "holds something else" in other.status.value
    other.resume.click()
    assert "not saved" in other.status.value and other.search.rounds == 1
    other.resume.click()
    assert other.search.rounds == 0
    other.file.value = "<u>missing.json"
    other.resume.click()
    assert "cannot read &lt;u&gt;" in other.status.value


def test_the_end_of_the_pool(panel):
    for _ in range(7):
        panel.next.click()
    assert panel.status.value == "No items are left." and len(set(panel.search.shown)) == 45


def test_data_without_tags_or_titles_on_another_scale(data):
    bare = Dataset.from_frames(data.ratings.assign(rating=20 * data.ratings.rating))
    panel = Panel(replace(bare, scale=(0, 100)))
    panel.next.click()
    assert len(panel.switch.options) == 1 and panel.levels == [0, 25, 50, 75, 100]
    assert f"<b>{panel.search.shown[0]}</b>" in panel.page.children[0].children[0].value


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
        "LabApp.news_url": None,
        "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "LabApp.extension_manager": "readonly",
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser"]
    command += [f"--{name}={value}" for name, value in options.items()]
    private = {f"JUPYTER_{kind}_DIR": str(folder / ".jupyter") for kind in ("CONFIG", "RUNTIME")}
    environment = os.environ | private | {"JUPYTER_TOKEN": token}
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


def run_first_cell(page):
    page.get_by_text("| Idle").wait_for()
    page.locator(".jp-Notebook .jp-InputPrompt").first.click()
    page.keyboard.press("Control+Enter")


@pytest.mark.skipif(not BROWSER, reason="no chromium on PATH: the panel is not tested in a browser")
@pytest.mark.slow
def test_in_jupyterlab(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    expect = playwright.expect
    expect.set_options(timeout=90_000)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "panel.ipynb")

    with jupyterlab(tmp_path) as address, playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=BROWSER, args=FLAGS)
        page = browser.new_page(viewport={"width": 1400, "height": 1200})
        page.set_default_timeout(90_000)
        panel, titles = page.locator(".atrbm-panel"), page.locator(".atrbm-page b")

        def press(label, within=panel):
            within.get_by_role("button", name=label).first.click()

        page.goto(address)
        run_first_cell(page)
        panel.get_by_placeholder("Type a title").fill("item 123")
        page.keyboard.press("Enter")
        press("5", page.locator(".atrbm-found"))
        press("Next page")
        expect(titles).to_have_count(10)
        expect(panel).to_contain_text(f"Near Item 123{MARKUP}")
        first = titles.all_inner_texts()
        assert all(title.endswith(MARKUP) for title in first) and not panel.locator("u").count()

        press("1", page.locator(".atrbm-page"))
        press("Next page")
        expect(panel).to_contain_text("from 2 ratings")
        expect(titles).to_have_count(10)
        expect(titles.first).not_to_have_text(first[0])
        second = titles.all_inner_texts()
        assert not set(first) & set(second)
        press("Save")
        expect(panel).to_contain_text("Saved to my_search.json")
        assert json.loads((tmp_path / "my_search.json").read_text())["log"][0]["told"] == [
            ["i123", 5]
        ]

        page.on("dialog", lambda dialog: dialog.accept())
        page.reload()
        run_first_cell(page)
        expect(panel).to_contain_text("from 0 ratings")
        press("Resume")
        expect(titles).to_have_text(second)
        expect(panel).to_contain_text("from 2 ratings")
        browser.close()
