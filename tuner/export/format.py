"""The folder that holds a model. Arrays and JSON only; no pickle."""

import json
import os
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel

from tuner.data import Dataset
from tuner.errors import InputError
from tuner.export.code import import_from
from tuner.export.model import About, Model
from tuner.family import Setup
from tuner.forecast.fitted import Fitted
from tuner.forecast.recipe import Finish, Member, Recipe
from tuner.panel import Arrays

FORMAT = 2
MANIFEST, CODE, SEEN, PRETRAINED = "tuner.json", "code", "seen.npz", "pretrained"


class Manifest(BaseModel, frozen=True):
    format: int
    members: list[Member]
    finish: Finish
    setup: Setup
    gap: int
    about: About

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.members, self.finish, self.setup, self.gap)


def save(model: Model, folder: Path) -> None:
    """Add the model's files to a folder."""
    (folder / "members").mkdir(parents=True)
    for position, weights in enumerate(model.fitted.weights):
        np.savez(folder / "members" / f"{position}.npz", allow_pickle=False, **weights)
    np.savez(folder / SEEN, allow_pickle=False, **model.fitted.seen)
    model.history.save(folder / "history")
    manifest = Manifest(format=FORMAT, **vars(model.fitted.recipe), about=model.about)
    (folder / MANIFEST).write_text(json.dumps(manifest.model_dump(), indent=1))


def read_manifest(folder: Path) -> Manifest:
    try:
        stored = json.loads((folder / MANIFEST).read_bytes())
        if stored["format"] <= FORMAT:
            return Manifest.model_validate(stored)
    except (OSError, ValueError, TypeError, KeyError):
        raise InputError(f"{folder} is not an exported model: it has no valid {MANIFEST}") from None
    raise InputError(
        f"{folder} has format {stored['format']}, and this tuner reads up to {FORMAT}: "
        "upgrade tuner"
    )


def load(folder: str | os.PathLike[str], *, trust_code: bool = False) -> Model:
    """Open an export. One that holds a user's own model runs its code, so needs `trust_code`."""
    folder = Path(folder).expanduser()
    manifest = read_manifest(folder)
    try:
        weights = [_arrays(folder / "members" / f"{n}.npz") for n in range(len(manifest.members))]
        seen = _arrays(folder / SEEN) if (folder / SEEN).exists() else {}
        history = Dataset.load(folder / "history")
    except (OSError, EOFError, ValueError, TypeError, KeyError, BadZipFile) as error:
        raise InputError(f"{folder} is damaged or incomplete ({error}); export it again") from None
    own = [member.family for member in manifest.members if not member.family.is_built_in]
    if own and not trust_code:
        raise InputError(
            f"{folder} holds the code of a custom model ({own[0].name}), and loading it runs that "
            "code. If you trust it, pass trust_code=True (or --trust-code)"
        )
    recipe = import_from(folder / CODE, manifest.recipe)
    for pretrained in filter(None, (member.family.traits.pretrained for member in recipe.members)):
        if (files := folder / PRETRAINED / pretrained.name).is_dir():
            pretrained.use(files)
    return Model(Fitted(recipe, weights, seen), history, manifest.about)


def _arrays(path: Path) -> Arrays:
    with np.load(path) as stored:
        return dict(stored)
