"""Keeps tests off the network and away from stored results, and sets nbval up."""

import os
import tempfile
from functools import cache

import pytest

os.environ["ATRBM_OFFLINE"] = "1"
os.environ["ATRBM_PROGRESS_TO_STDERR"] = "1"  # which nbval does not compare
if os.environ.get("ATRBM_DATA"):  # notebooks run in their own folder
    os.environ["ATRBM_DATA"] = os.path.abspath(os.environ["ATRBM_DATA"])
# One empty store for all notebooks: nothing is served from an earlier run, or computed twice.
STORE = tempfile.TemporaryDirectory(prefix="atrbm-store-")
os.environ["ATRBM_STORE"] = STORE.name


@cache
def has_real_data():
    from atrbm.data import Unavailable, fetch

    try:
        return all(fetch(name) for name in ("ml-latest-small", "cds-20core"))
    except Unavailable:
        return False


def pytest_configure(config):
    config.option.nbval_current_env = True
    config.addinivalue_line("markers", "real_data: needs ml-latest-small and cds-20core")
    config.addinivalue_line("markers", "slow: left out of `make quick`")


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr",)  # progress bars


def pytest_collection_modifyitems(config, items):
    for item in items:
        committed = item.path.parent == config.rootpath / "notebooks"
        if committed and item.path.name >= "07" and not os.environ.get("ATRBM_FULL"):
            reason = "tests/notebooks checks 07-10 in small; ATRBM_FULL=1 checks them at full size"
            item.add_marker(pytest.mark.skip(reason=reason))
        elif (committed or item.get_closest_marker("real_data")) and not has_real_data():
            reason = (
                "no real data (`atrbm fetch`, or ATRBM_DATA); notebooks ran on `simulated` only"
            )
            item.add_marker(pytest.mark.skip(reason=reason))
