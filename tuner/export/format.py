"""The folder that holds a model. Arrays and JSON only; no pickle."""

import json
import os
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel

from tuner.data import Dataset
from tuner.errors import InputError
from tuner.export.code import import_from
from tuner.export.model import About, Model
from tuner.export.scoring import naive_scales
from tuner.family import Setup
from tuner.forecast.fitted import Fitted
from tuner.forecast.recipe import Finish, Member, Recipe
from tuner.forecast.sums import JointErrors
from tuner.panel import Arrays

FORMAT = 3
MANIFEST, CODE, SEEN, PRETRAINED = "tuner.json", "code", "seen.npz", "pretrained"
SCALES = "history/scales.npz"


class Manifest(BaseModel, frozen=True):
    format: int
    members: list[Member]
    finish: Finish
    setup: Setup
    gap: int
    about: About
    errors: JointErrors | None = None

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
    np.savez(folder / SCALES, allow_pickle=False, scales=model.scales)
    recipe = vars(model.fitted.recipe)
    manifest = Manifest(format=FORMAT, **recipe, about=model.about, errors=model.errors)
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


def read_model(folder: Path) -> Model:
    """This runs no code of the folder's, but the result's forecasts would."""
    manifest = read_manifest(folder)
    try:
        weights = [_arrays(folder / "members" / f"{n}.npz") for n in range(len(manifest.members))]
        seen = _arrays(folder / SEEN) if manifest.format >= 3 else {}
        history = Dataset.load(folder / "history")
        if manifest.format < 3:
            scales = naive_scales(history.panel.y, manifest.setup.season)
        else:
            scales = _arrays(folder / SCALES)["scales"]
    except (OSError, EOFError, ValueError, TypeError, KeyError, BadZipFile) as error:
        raise InputError(f"{folder} is damaged or incomplete ({error}); export it again") from None
    fitted = Fitted(manifest.recipe, weights, seen)
    return Model(fitted, history, manifest.about, scales, manifest.errors, folder.absolute() / CODE)


def load(folder: str | os.PathLike[str], *, trust_code: bool = False) -> Model:
    """Open an export. One that holds a user's own model runs its code, so needs `trust_code`."""
    folder = Path(folder).expanduser()
    model = read_model(folder)
    own = [member.family for member in model.members if not member.family.is_built_in]
    if own and not trust_code:
        raise InputError(
            f"{folder} holds the code of a custom model ({own[0].name}), and loading it runs that "
            "code. If you trust it, pass trust_code=True (or --trust-code)"
        )
    recipe = import_from(folder / CODE, model.fitted.recipe)
    for pretrained in filter(None, (member.family.traits.pretrained for member in recipe.members)):
        if (files := folder / PRETRAINED / pretrained.name).is_dir():
            pretrained.use(files)
    return replace(model, fitted=replace(model.fitted, recipe=recipe))


def _arrays(path: Path) -> Arrays:
    with np.load(path) as stored:
        return dict(stored)
