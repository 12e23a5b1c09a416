"""Finding, copying and executing the notebooks."""

import ast
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import Empty
from subprocess import DEVNULL
from typing import Any, Self

import psutil

from atrbm.errors import AtrbmError, unknown
from atrbm.experiments.progress import TO_STDERR
from atrbm.files import shipped
from atrbm.report.folder import free_name

PAPER = ("01", "02", "03", "04", "05", "06")
KERNEL = "atrbm"
START_ANEW = """
get_ipython().reset()
__import__("gc").collect()
assert not __import__("atrbm").provenance.changes()
"""


def find(only: Sequence[str] = (), everything: bool = False) -> list[Path]:
    """Notebooks 01–06, all of them, or those with these numbers."""
    found = {path.name[:2]: path for path in sorted(shipped("notebooks").glob("[0-9]*.ipynb"))}
    numbers = [name.partition("_")[0].zfill(2) for name in only]
    for name, number in zip(only, numbers, strict=True):
        if number not in found:
            raise unknown("notebook", name, found)
    numbers = numbers or list(found if everything else PAPER)
    return [found[number] for number in dict.fromkeys(numbers)]


def copy_out(folder: Path) -> Iterator[str]:
    """Copy the notebooks out. One that is there already is left as it is."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in find(everything=True):
        if (folder / path.name).exists():
            yield f"kept your {folder / path.name}"
        else:
            yield f"wrote {shutil.copyfile(path, folder / path.name)}"


class Kernels:
    """Jupyter kernels of this very Python. When the block is left, none of their processes runs.

    One kernel runs the paper's notebooks, so that its imports and its workers are made once. Its
    names are cleared in between, and it is replaced after a notebook that has changed the package.
    """

    def __init__(self, store: Path):
        self.store = store
        self.manager: Any = None

    def __enter__(self) -> Self:
        from ipykernel.kernelspec import write_kernel_spec

        self.home = tempfile.TemporaryDirectory()  # the user's own may be read-only
        home = self.home.name
        hush = "import logging; logging.getLogger('asyncio').disabled = True"  # noise at shutdown
        quiet = ["--log-level=CRITICAL", "--HistoryManager.enabled=False", "-c", hush]
        # Whatever could be downloaded has been, so the kernels do not try again.
        variables = {"ATRBM_STORE": str(self.store).replace("$", "$$"), "ATRBM_OFFLINE": "1"}
        variables[TO_STDERR] = "1"
        write_kernel_spec(Path(home, "kernels", KERNEL), {"env": variables}, quiet)
        self.environment = dict(os.environ)
        os.environ.update(JUPYTER_PATH=home, JUPYTER_RUNTIME_DIR=home, IPYTHONDIR=home)

        self.bystanders = psutil.Process().children(recursive=True)
        self.on_terminate = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        # In the main thread, the library that runs a notebook would take the signals for itself.
        self.thread = ThreadPoolExecutor(1)
        return self

    def __exit__(self, *_: object) -> None:
        for process in psutil.Process().children(recursive=True):
            if process not in self.bystanders:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.thread.shutdown()
        signal.signal(signal.SIGTERM, self.on_terminate)
        os.environ.clear()
        os.environ.update(self.environment)
        self.home.cleanup()

    def warm_up(self, widths: Sequence[int]) -> None:
        """Start compiling, for data with so many tags."""
        command = [sys.executable, "-m", "atrbm.reproduce.warm_up", *map(str, widths)]
        self.compiler = psutil.Popen(command, stdout=DEVNULL, stderr=DEVNULL)

    def execute(
        self, path: Path, parameters: Mapping[str, Any], to: Path, shown_out: Path, failures: Path
    ) -> None:
        """Run the notebook at `path` into the file `to`, or else into the folder `failures`.

        It is given those of the `parameters` that it declares. The saved notebook names `shown_out`
        as its output folder, in place of the staging one.
        """
        import nbformat
        import papermill
        from nbclient.exceptions import DeadKernelError

        to.parent.mkdir(exist_ok=True)
        declared = _declared(nbformat.read(path, 4))
        parameters = {name: value for name, value in parameters.items() if name in declared}
        running = self.thread.submit(self._run, path, to, parameters)
        try:
            notebook = running.result()
        except papermill.PapermillExecutionError as error:
            kept = to.replace(free_name(failures / f"failed_{path.name}"))
            cause = f"{error.ename}: {error.evalue}".partition("\n")[0]
            raise AtrbmError(f"{path.stem} stopped with {cause} (traceback in {kept})") from error
        except DeadKernelError as error:
            raise AtrbmError(f"{path.stem} was killed; if memory ran out, try --jobs 1") from error
        if "out" in parameters:
            parameters["out"] = str(shown_out)
        _tidy(notebook, parameters)
        nbformat.write(notebook, to)

    def _run(self, path: Path, to: Path, parameters: Mapping[str, Any]) -> Any:
        import papermill
        from jupyter_client import KernelManager

        if self.manager is None:
            # With a client that blocks, papermill would wait for ever on a kernel that has died.
            client_class = "jupyter_client.asynchronous.AsyncKernelClient"
            self.manager = KernelManager(kernel_name=KERNEL, client_class=client_class)
            self.manager.start_kernel()
        notebook = papermill.execute_notebook(
            _for_papermill(path),
            _for_papermill(to),
            parameters,
            kernel_name=KERNEL,
            km=self.manager,
            stderr_file=sys.stderr,
            progress_bar=False,
            request_save_on_cell_execute=False,
            autosave_cell_every=0,
        )
        client = self.manager.blocking_client()
        client.start_channels()
        client.execute(START_ANEW, silent=True)
        is_clean = None
        while is_clean is None and self.manager.is_alive():
            with suppress(Empty):
                is_clean = client.get_shell_msg(timeout=0.2)["content"]["status"] == "ok"
        client.stop_channels()
        if not is_clean or path.name[:2] > PAPER[-1]:  # the long ones leave much memory behind
            self.manager.shutdown_kernel(now=True)
            self.manager = None
        return notebook


def _for_papermill(path: Path) -> str:
    """papermill takes a path for a format string, or by its start for a URL."""
    return str(path.absolute()).replace("{", "{{").replace("}", "}}")


def _declared(notebook: Any) -> set[str]:
    """The names in a notebook's parameters cell. papermill's own reader skips some lines."""
    cells = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    nodes = ast.walk(ast.parse("\n".join(cell.source for cell in cells)))
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def _tidy(notebook: Any, parameters: Mapping[str, Any]) -> None:
    """Remove what papermill has added, and the progress bars."""
    from papermill.translators import PythonTranslator

    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        cell.metadata.pop("execution", None)
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        if "injected-parameters" in cell.metadata.tags:
            cell.source = PythonTranslator.codify(parameters)
    notebook.metadata.pop("papermill")
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
