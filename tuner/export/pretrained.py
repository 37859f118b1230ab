"""Pretrained weights: a workspace keeps them once, and each copy that leaves it gets its own."""

import shutil
from pathlib import Path

from filelock import FileLock

from tuner.errors import InputError
from tuner.export.format import PRETRAINED, read_manifest
from tuner.family import Pretrained
from tuner.system.files import replacing


def keep(pretrained: Pretrained, workspace: Path) -> Path:
    """The workspace's copy, checked as it is first made. This process uses it from now on."""
    kept = workspace.absolute() / PRETRAINED / pretrained.name
    pretrained.use(kept)
    if pretrained.find() != kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(kept.parent / ".lock"):
            if (source := _found(pretrained)) != kept:
                with replacing(kept) as draft:
                    pretrained.place(source, draft, link=True)
    return kept


def use_kept(model: Path, workspace: Path) -> None:
    """Let this process forecast with a job's model folder, which holds no pretrained weights."""
    for pretrained in _needed_by(model):
        keep(pretrained, workspace)


def add_weights(model: Path) -> None:
    """Give a model folder its own copy of the weights that this process uses."""
    for pretrained in _needed_by(model):
        # Not linked: a change to an export must not reach the workspace or the cache.
        with replacing(model / PRETRAINED / pretrained.name) as draft:
            pretrained.place(_found(pretrained), draft, link=False)


def copy_whole(model: Path, target: Path, workspace: Path) -> None:
    """Copy a job's model folder to a new one that needs nothing else."""
    use_kept(model, workspace)
    shutil.copytree(model, target, ignore=shutil.ignore_patterns("__pycache__"))
    add_weights(target)


def _needed_by(model: Path) -> list[Pretrained]:
    families = (member.family for member in read_manifest(model).members)
    every = (family.traits.pretrained for family in families if family.is_built_in)
    return list({pretrained.name: pretrained for pretrained in every if pretrained}.values())


def _found(pretrained: Pretrained) -> Path:
    if not (folder := pretrained.find()):
        raise InputError(f"the weights of {pretrained.name} are missing; run `tuner download`")
    return folder
