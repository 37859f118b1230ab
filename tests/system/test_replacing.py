"""An interruption at any point leaves the old folder or the new."""

import subprocess
import sys
from pathlib import Path

import pytest

from tuner.system.files import replacing

KILLED_BETWEEN_THE_RENAMES = """
import os, pathlib, sys
from tuner.system.files import replacing
pathlib.Path.replace = lambda *_: os._exit(9)
with replacing(pathlib.Path(sys.argv[1])) as draft:
    draft.mkdir()
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "old").touch()
    return tmp_path / "model"


def replace(folder):
    with replacing(folder) as draft:
        draft.mkdir()
        (draft / "new").touch()


def names(folder):
    return [str(path.relative_to(folder.parent)) for path in sorted(folder.parent.rglob("*"))]


@pytest.mark.parametrize(
    ("step", "is_done", "left"),
    [
        ("rename", False, "old"),
        ("rename", True, "old"),
        ("replace", False, "old"),
        ("replace", True, "new"),
    ],
)
def test_ctrl_c_around_either_rename(folder, monkeypatch, step, is_done, left):
    def interrupted(source, target):
        monkeypatch.undo()
        if is_done:
            source.rename(target)
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, step, interrupted)
    with pytest.raises(KeyboardInterrupt):
        replace(folder)
    assert names(folder) == ["model", f"model/{left}"]


def test_after_a_crash_the_next_writer_finds_the_old_folder(folder):
    assert subprocess.call([sys.executable, "-c", KILLED_BETWEEN_THE_RENAMES, folder]) == 9
    with replacing(folder) as draft:
        assert (folder / "old").exists()
        draft.mkdir()
    assert not list(folder.parent.rglob("old"))
