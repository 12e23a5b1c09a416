"""The output folder: one study's results, the record of what made each, and nothing lost.

The record lists every file that atrbm wrote, with its digest and its run. Any other file is the
user's. Such a file, and a result that differs from its successor, is never overwritten: it is set
aside.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import count
from pathlib import Path
from typing import Any, Self

import pandas as pd
from filelock import FileLock, Timeout

from atrbm.errors import AtrbmError
from atrbm.files import write_text
from atrbm.report.tables import TIME, Table, csv_text

RECORD, REPORT, FORMAT, ASIDE = "record.json", "report.html", "atrbm-record", "earlier"
STUDY = ("data", "seed", "settings")  # the results in one folder agree on these
CHOICES = (*STUDY, "n_runs", "users", "algorithms", "model_files", "code_changes", "protocol")
SAVE_WAITS_SECONDS = 60  # another notebook's save takes a few; `atrbm reproduce` may take an hour
type Run = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """One file that atrbm wrote."""

    sha256: str
    run: Run
    title: str = ""
    findings: list[str] = field(default_factory=list)
    content: str = ""  # a digest of what it shows, apart from measured times


@dataclass
class Record:
    """The files in `folder` that are still as atrbm wrote them."""

    folder: Path
    name: str = RECORD
    entries: dict[str, Entry] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, name: str = RECORD) -> Self:
        """A missing, foreign or damaged record lists nothing."""
        entries = {}
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads((folder / name).read_bytes())
            for run in stored["runs"] if stored["format"] == FORMAT else ():
                for file, facts in run.pop("files").items():
                    if _is_inside(file) and _digest(folder / file) == facts["sha256"]:
                        entries[file] = Entry(run=run, **facts)
        return cls(folder, name, entries)

    def add(
        self, file: str, run: Run, title: str = "", findings: Sequence[str] = (), content: str = ""
    ) -> None:
        """Note a file that has just been written into the folder."""
        as_read, digest = json.loads(json.dumps(run)), _digest(self.folder / file)
        self.entries[file] = Entry(digest, as_read, title, list(findings), content)

    def write(self) -> None:
        """The latest run's fields stand at the top, and every run's under "runs"."""
        runs: dict[str, Run] = {}
        for file, entry in self.entries.items():
            run = runs.setdefault(json.dumps(entry.run), {**entry.run, "files": {}})
            facts = vars(entry).items()
            run["files"][file] = {name: value for name, value in facts if value and name != "run"}
        latest = list(self.entries.values())[-1].run
        stored = {"format": FORMAT, **latest, "runs": list(runs.values())}
        write_text(self.folder / self.name, json.dumps(stored, indent=1, ensure_ascii=False) + "\n")

    def of_the_study(self, run: Run) -> dict[str, Entry]:
        """The entries that may stand beside the results of `run`."""
        if self.name != RECORD:  # a comparison is saved whole, so nothing of an earlier one stays
            return {}
        return {file: e for file, e in self.entries.items() if _agree(e.run, run, STUDY)}


def save(
    out: Path,
    results: Mapping[str, Sequence[Any]],
    run: Run,
    findings: Sequence[str] = (),
    record: str = RECORD,
) -> list[str]:
    """Write tables, frames and figures by name, and publish them. Returns what to tell the user."""
    with (
        locked(out, wait_seconds=SAVE_WAITS_SECONDS),
        tempfile.TemporaryDirectory(prefix=".saving-", dir=out) as staging,
    ):
        new = Record(Path(staging), record)
        for name, things in results.items():
            for thing in things:
                _write(thing, name, new, run, findings)
        content = _numbers([thing for things in results.values() for thing in things])
        new.entries = {file: replace(entry, content=content) for file, entry in new.entries.items()}
        return publish(new, out)


@contextmanager
def locked(out: Path, wait_seconds: float = 0) -> Iterator[None]:
    """Hold a folder, which one run writes to at a time. Give up if it is not free in time."""
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / ".lock").acquire(timeout=wait_seconds)
    except Timeout as error:
        raise AtrbmError(f"another run is writing to {out}; wait, or use another folder") from error
    with lock:
        yield


def publish(new: Record, out: Path) -> list[str]:
    """Copy the new files into `out`: all of them or, if one cannot be written, none."""
    try:
        return _publish(new, out)
    except OSError as error:
        file = Path(error.filename2 or error.filename or out).name.removeprefix(".before-")
        raise AtrbmError(
            f"cannot replace {file} ({error.strerror or error}); is it open in another program? "
            f"Nothing in {out} was changed"
        ) from error


def _publish(new: Record, out: Path) -> list[str]:
    old, run = Record.read(out, new.name), list(new.entries.values())[-1].run
    staying = {file: e for file, e in old.of_the_study(run).items() if file not in new.entries}
    others, users = {}, []
    for file, entry in old.entries.items():
        is_redone = file in new.entries and _is_same(file, entry, new.entries[file])
        if file not in staying and not is_redone:
            others[file] = entry
    for file in new.entries:
        if (out / file).exists() and file not in old.entries:
            users.append(file)
    if (out / new.name).exists() and not _is_record(out / new.name):
        users.append(new.name)

    with tempfile.TemporaryDirectory(prefix=".saving-", dir=out) as work, ExitStack() as undo:
        aside = _set_aside(out, [*users, *others], undo)
        if others:
            Record(aside, new.name, others).write()
        for file in new.entries:
            _copy(new.folder / file, Path(work, file))
        Record(Path(work), new.name, staying | new.entries).write()
        for file in [*(others | new.entries), new.name]:
            _replace(out / file, Path(work, file), undo)
        undo.pop_all()
    for emptied in {(out / file).parent for file in others}:
        if not any(emptied.iterdir()):
            emptied.rmdir()

    said = []
    if users:
        said.append(f"Set aside in {aside}, as atrbm did not write them so: {', '.join(users)}")
    if others:
        data = ", ".join(dict.fromkeys(name for e in others.values() for name in e.run["data"]))
        said.append(f"Set aside in {aside}: the earlier results on {data}")
    return said


def _is_same(file: str, old: Entry, new: Entry) -> bool:
    """Whether nothing is lost if the new file replaces the old one."""
    if file == REPORT:  # it only shows the other files
        return _agree(old.run, new.run, STUDY)
    is_equal = old.sha256 == new.sha256 or old.content == new.content != ""
    return is_equal and _agree(old.run, new.run, CHOICES)


def _numbers(things: Sequence[Any]) -> str:
    """A digest of the frames among these or else of the tables, without their columns of times.

    It is empty for a picture alone, which is the same only if its bytes are.
    """
    frames = [thing for thing in things if isinstance(thing, pd.DataFrame)]
    tables = [thing for thing in things if isinstance(thing, Table)]
    frames = frames or [pd.DataFrame(table.body(), columns=list(table.header)) for table in tables]
    digest = hashlib.sha256()
    for frame in frames:
        is_kept = ["seconds" not in str(name) and name != TIME for name in frame.columns]
        digest.update(frame.loc[:, is_kept].to_csv().encode())
    return digest.hexdigest() if frames else ""


def free_name(path: Path) -> Path:
    """`path`, or the first that does not exist with -2, -3 … before its ending."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(other for other in numbered if not other.exists()) if path.exists() else path


def _set_aside(out: Path, files: Sequence[str], undo: ExitStack) -> Path:
    aside = free_name(out / ASIDE / date.today().isoformat())
    if files:
        aside.mkdir(parents=True)
        undo.callback(_remove_copies, aside)
        for file in files:
            _copy(out / file, aside / file)
    return aside


def _copy(file: Path, to: Path) -> None:
    to.parent.mkdir(exist_ok=True)
    shutil.copy2(file, to)


def _remove_copies(aside: Path) -> None:
    shutil.rmtree(aside)
    if not any(aside.parent.iterdir()):
        aside.parent.rmdir()


def _replace(path: Path, new: Path, undo: ExitStack) -> None:
    """Replace a file by the `new` one or, if there is none, remove it; `undo` takes it back."""
    before = new.with_name(f".before-{path.name}")
    if path.exists():
        _copy(path, before)
    elif not path.parent.is_dir():
        path.parent.mkdir()
        undo.callback(path.parent.rmdir)
    if new.exists():
        new.replace(path)
    else:
        path.unlink()
    if before.exists():
        undo.callback(before.replace, path)
    else:
        undo.callback(path.unlink)


def _write(thing: Any, name: str, record: Record, run: Run, findings: Sequence[str]) -> None:
    folder = record.folder
    if not _is_inside(name):
        raise AtrbmError(f"a result's name is like NAME or FOLDER/NAME, not {name!r}")
    (folder / name).parent.mkdir(exist_ok=True)
    if isinstance(thing, pd.DataFrame):
        write_text(folder / f"{name}.csv", csv_text(thing))
        record.add(f"{name}.csv", run)
    elif isinstance(thing, Table):
        for ending, text in (("md", thing.markdown()), ("tex", thing.latex())):
            write_text(folder / f"{name}.{ending}", text)
            record.add(f"{name}.{ending}", run)
        write_text(folder / f"{name}.html", thing.html())
        record.add(f"{name}.html", run, thing.title, findings)
    else:  # with no date in it, the same picture gives the same bytes
        thing.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
        record.add(f"{name}.pdf", run)
        thing.savefig(folder / f"{name}.png", metadata={"Software": None})
        record.add(f"{name}.png", run, " ".join(thing.get_suptitle().split()))


def _is_inside(file: str) -> bool:
    """Whether this is a name in the folder, or one folder further down."""
    parts = file.split("/")
    return len(parts) <= 2 and all(
        part not in ("", "..") and Path(part).name == part for part in parts
    )


def _agree(one: Run, other: Run, fields: Sequence[str]) -> bool:
    return all(json.dumps(one.get(name)) == json.dumps(other.get(name)) for name in fields)


def _is_record(path: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return json.loads(path.read_bytes())["format"] == FORMAT
    return False


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
