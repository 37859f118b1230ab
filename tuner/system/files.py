"""Writes files so that a crash or a full disk leaves the old or the new."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NEARLY_FULL_BYTES = 2**20
SET_ASIDE = ".replaced-by-tuner"
DISK_FULL = "the disk is full. Free some space, then run `tuner resume`"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a new path for a file or folder, and moves it over `path` once it is whole.

    A folder takes two renames. Between them the old one lies beside `path`, where no clean-up
    reaches it; if the process dies there, the next call puts it back.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        draft, old = Path(scratch, path.name), path.with_name(f"{path.name}{SET_ASIDE}")

        def settle() -> None:
            if old.is_dir():
                old.rename(tempfile.mkdtemp(dir=scratch) if path.exists() else path)

        settle()
        yield draft
        try:
            if draft.is_file():
                with draft.open("rb") as file:
                    os.fsync(file.fileno())
            elif path.is_dir():
                path.rename(old)
            draft.replace(path)
        finally:
            settle()


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # another disk, or one without links
        shutil.copy2(source, target)


def is_disk_full(error: Exception, folder: Path) -> bool:
    """Whether a write under `folder` failed for lack of room. NumPy and SQLite give no errno."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    return "disk is full" in str(error) or shutil.disk_usage(folder).free < NEARLY_FULL_BYTES


def remove_partial(folder: Path) -> None:
    """Delete what `replacing` left behind in a crash. Only for a folder's sole writer."""
    for leftover in list(folder.rglob(".partial-*")):
        shutil.rmtree(leftover, ignore_errors=True)
