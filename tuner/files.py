"""Small file chores: reading users' YAML, and writing so that a crash leaves old or new."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from tuner.errors import InputError

MAX_YAML_BYTES = 256_000
MAX_YAML_DEPTH = 8
NEARLY_FULL_BYTES = 2**20
DISK_FULL = "the disk is full. Free some space, then run `tuner resume`"


def read_yaml(path: str | Path) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_YAML_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return parse_yaml(content, str(path))


def parse_yaml(content: bytes | str, name: str) -> dict[str, Any]:
    """A mapping of plain values. Aliases are refused: they can expand a small file enormously."""
    if len(content) > MAX_YAML_BYTES:
        raise InputError(f"{name} is larger than {MAX_YAML_BYTES:,} bytes")
    try:
        depth = 0
        for event in yaml.parse(content):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH or isinstance(event, yaml.AliasEvent):
                raise InputError(f"{name} uses an alias or nests over {MAX_YAML_DEPTH} levels deep")
        values = yaml.safe_load(content)
    except yaml.YAMLError as error:
        raise InputError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise InputError(f"{name} must map names to values")
    return values


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a new path for a file or folder, and moves it over `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        yield draft
        if draft.is_file():
            with draft.open("rb") as file:
                os.fsync(file.fileno())
        elif path.is_dir():
            path.rename(Path(scratch, f"{path.name}.old"))
        draft.replace(path)


def is_disk_full(error: Exception, folder: Path) -> bool:
    """Whether a write under `folder` failed for lack of room. NumPy and SQLite give no errno."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    return "disk is full" in str(error) or shutil.disk_usage(folder).free < NEARLY_FULL_BYTES


def remove_partial(folder: Path) -> None:
    """Delete what `replacing` left behind in a crash. Only for a folder's sole writer."""
    for leftover in list(folder.rglob(".partial-*")):
        shutil.rmtree(leftover, ignore_errors=True)
