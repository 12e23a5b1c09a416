"""How long a run will take, and a progress bar that leaves nothing behind, also in a notebook."""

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


def announce(label: str, seconds: float, cores: int) -> None:
    """Say how long a run will take, if that is over a minute. `seconds` are those of one core."""
    minutes = seconds / 60 / max(cores, 1)
    if minutes > 1:
        span = f"{minutes:.0f} min" if minutes < 90 else f"{minutes / 60:.1f} h"
        where = f"{cores} cores" if cores > 1 else "one core of a CPU"
        print(f"{label}: an estimated {span} on {where}.", file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], Any]]:
    """Yields a function to call with each number of the `total` pieces of work that are done."""
    if not find_spec("tqdm"):  # the RBM rows run without it
        yield lambda _: None
        return
    from tqdm import tqdm

    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    file = LineInCell() if in_notebook and TO_STDERR not in os.environ else sys.stderr
    with tqdm(desc=label, total=total, file=file, delay=1, mininterval=1, leave=False) as bar:
        yield bar.update
