"""Pretrained weights: a workspace keeps them once, and each copy that leaves it gets its own."""

import shutil
from contextlib import suppress
from pathlib import Path

from tuner.errors import InputError
from tuner.export.format import PRETRAINED, read_manifest
from tuner.family import Pretrained
from tuner.system.files import replacing


def keep(pretrained: Pretrained, workspace: Path) -> Path:
    """The workspace's copy, checked as it is first made. This process uses it from now on."""
    kept = workspace / PRETRAINED / pretrained.name
    if not kept.is_dir():
        if not (source := pretrained.find()):
            raise InputError(f"the weights of {pretrained.name} are missing; run `tuner download`")
        # Another job may get there first, and its copy is then in use.
        with suppress(FileExistsError), replacing(kept) as draft:
            pretrained.place(source, draft)
            if kept.is_dir():
                raise FileExistsError
    pretrained.use(kept)
    return kept


def copy_whole(model: Path, target: Path, workspace: Path) -> None:
    """Copy a job's model folder to a new one that needs nothing else."""
    shutil.copytree(model, target, ignore=shutil.ignore_patterns("__pycache__"))
    families = {m.family.name: m.family for m in read_manifest(model).members}.values()
    for pretrained in filter(None, (family.traits.pretrained for family in families)):
        # Not linked: a change to an export must not reach the workspace or the cache.
        folder = target / PRETRAINED / pretrained.name
        shutil.copytree(keep(pretrained, workspace), folder, dirs_exist_ok=True)
