"""One file from the network, whole or not at all."""

import gzip
import os
import ssl
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from atrbm.data.folders import cache_folder, data_folder
from atrbm.data.sources import Source
from atrbm.errors import AtrbmError

RETRIES = 2
TIMEOUT = 30  # seconds of silence


class Unavailable(AtrbmError):
    """A named data set is neither on disk nor to be downloaded."""


def _keep_packed(response: Any, **_: Any) -> None:
    """Some servers call a .gz file's gzip its encoding, and requests would then unpack it."""
    response.raw.headers.discard("Content-Encoding")


def switched_on(variable: str) -> bool:
    """Whether an environment variable says yes."""
    return os.environ.get(variable, "").strip().lower() not in ("", "0", "false", "no")


def download(name: str, source: Source, filename: str, later: Sequence[str] = ()) -> Path:
    """Download one of a source's files into the cache folder. `later` are missing as well."""
    root = cache_folder()
    home = data_folder() or root
    where = home / name if home else f"a folder {name} inside the one that ATRBM_DATA names"
    urls = " and ".join(source.url + each for each in (filename, *later))
    cure = f"download {urls} and put {'them' if later else filename} in {where}"
    if switched_on("ATRBM_OFFLINE"):
        raise Unavailable(f"{name} is not on disk and downloads are off; {cure}")
    try:
        import pooch
        import requests
    except ImportError as error:
        raise Unavailable(f"{name} is not on disk and pooch is not installed; {cure}") from error
    assert root is not None

    def transfer(url: str, partial: str, store: Any) -> None:
        Path(partial).unlink()  # pooch has made it private; a new file follows the umask
        options: dict[str, Any] = {"progressbar": True, "chunk_size": 2**16, "timeout": TIMEOUT}
        if filename.endswith(".gz"):
            options["headers"] = {"Accept-Encoding": "identity"}
            options["hooks"] = {"response": _keep_packed}
        pooch.HTTPDownloader(**options)(url, partial, store)
        if filename.endswith(".gz") and filename not in source.sha256:
            _check_gzip(partial)

    registry = {filename: source.sha256.get(filename)}
    store = pooch.Pooch(root / name, source.url, registry, retry_if_failed=RETRIES)
    try:
        return Path(store.fetch(filename, downloader=transfer))
    except requests.RequestException as error:
        raise Unavailable(f"{name} could not be downloaded ({_cause(error)}); {cure}") from error
    except OSError as error:
        cause = f"{root} cannot be written to ({error.strerror or error})"
        raise Unavailable(f"{cause}; set ATRBM_CACHE to another folder, or {cure}") from error
    except ValueError as error:
        cause = f"{filename} arrived {RETRIES + 1} times with the wrong checksum and was discarded"
        raise Unavailable(f"{cause} (a proxy may send its own page); {cure}") from error


def _cause(error: Any) -> str:
    """The server's status, or else the first thing that went wrong, such as a certificate."""
    if error.response is not None:
        return f"HTTP {error.response.status_code}"
    while error.__cause__ or error.__context__:
        error = error.__cause__ or error.__context__
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the server's certificate was refused: {error.verify_message}"
    return getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__


def _check_gzip(path: str) -> None:
    """With no published digest, gzip's own checksum still shows that the file is whole."""
    try:
        with gzip.open(path) as stream:
            if not stream.seek(0, os.SEEK_END):
                raise ValueError("empty")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError("damaged") from error
