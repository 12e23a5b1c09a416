"""A progress bar that leaves nothing behind, in a terminal or in a notebook."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

TO_STDERR = "ATRBM_PROGRESS_TO_STDERR"  # set in kernels that nobody watches


class LineInCell:
    """A file whose last line shows under the running cell. Jupyter would paint stderr red."""

    encoding = "utf-8"
    shown: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        line = {"text/plain": text.strip()}
        if self.shown is not None:
            self.shown.update(line, raw=True)
        elif text.strip():
            self.shown = display(line, raw=True, display_id=True)

    def flush(self) -> None:
        """Nothing is buffered."""


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], Any]]:
    """Yields a function to call after each of `total` pieces of work."""
    if not find_spec("tqdm"):  # the RBM rows run without it
        yield lambda: None
        return
    from tqdm import tqdm

    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    file = LineInCell() if in_notebook and TO_STDERR not in os.environ else sys.stderr
    with tqdm(desc=label, total=total, file=file, delay=1, mininterval=1, leave=False) as bar:
        yield bar.update
