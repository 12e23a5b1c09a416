"""The folders that data is looked for in and written to."""

import os
from pathlib import Path


def data_folder() -> Path | None:
    """Searched first, and never written to."""
    folder = os.environ.get("ATRBM_DATA")
    return Path(folder).expanduser() if folder else None


def cache_folder() -> Path | None:
    """Downloads and the Parquet cache. Without pooch there is none, unless one is named."""
    if folder := os.environ.get("ATRBM_CACHE"):
        return Path(folder).expanduser()
    try:
        import pooch
    except ImportError:
        return None
    return Path(pooch.os_cache("atrbm"))
