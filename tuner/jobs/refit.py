"""Fits an export's recipe on newer data: the same members, settings and weights, and no search."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from tuner.data import Dataset, Schema, read_dataset
from tuner.driver.building import build_model
from tuner.driver.outlook import outlook_points
from tuner.errors import InputError
from tuner.evaluation.folds import Fold
from tuner.execution.local import fit_members
from tuner.export.format import CODE, load, save
from tuner.export.model import About, Model, Table
from tuner.export.pretrained import add_weights
from tuner.jobs.export import deliver
from tuner.spec import DataOptions
from tuner.system.processes import child_environment, run_module

Folder = str | os.PathLike[str]
LEAST_SHARE = 0.25  # of the steps that the model was fitted on
FORECAST_SECONDS = 0.05  # allowed for one, as no search has timed them


def refit(
    model: Model | Folder, data: Table, out: Folder | None = None, *, trust_code: bool = False
) -> Model:
    """The same model, fitted on `data`: the whole history, in the job's columns.

    New series are welcome. `out` gets a whole export, and may be the old one's folder.
    """
    old = model if isinstance(model, Model) else load(model, trust_code=trust_code)
    if out is None:
        return _refitted(old, data)
    made: list[Model] = []

    def write(draft: Path) -> None:
        made.append(_refitted(old, data))  # only once `out` is known to be fit to replace
        _export(made[0], draft)

    folder = deliver(out, write, trust_code=True)
    return replace(made[0], code=folder / CODE)


def _export(model: Model, folder: Path) -> None:
    """MLflow writes its files in a child process, which keeps it out of the user's session."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        save(model, plain := Path(scratch, "model"))
        run_module(
            "tuner.tracking.wrap",
            *filter(None, (plain, folder, model.code)),
            environment=child_environment(Path(scratch)),
            failure="cannot write the export",
        )
    add_weights(folder)


def _refitted(old: Model, data: Table) -> Model:
    schema, window = old.history.schema, old.about.get("window")
    dataset = read_dataset(data, _options(schema), reach=schema.reach)
    _check_alike(old, dataset)
    length = dataset.panel.length
    fold = Fold(max(length - (window or length), 0), length, 0, 1)
    about = old.about | About(digest=dataset.digest())
    recipe = old.fitted.recipe
    # A few forecasts are the only test that the new fits get.
    fits = fit_members(
        recipe, dataset.panel, fold, outlook=outlook_points(dataset, FORECAST_SECONDS)
    )
    new = build_model(dataset, recipe, fits, about)
    return replace(new, errors=old.errors, code=old.code)


def _options(schema: Schema) -> DataOptions:
    """What the job inferred holds for the newer data too. They need no benchmark column."""
    roles = {name: getattr(schema, name) for name in ("time", "target", "id", "season")}
    for role in ("known", "past", "static"):
        roles[role] = [covariate.name for covariate in getattr(schema, role)]
    given = schema.options.model_dump(exclude_none=True, exclude={"benchmark"})
    return DataOptions.model_validate(schema.settled | given | roles)


def _check_alike(old: Model, dataset: Dataset) -> None:
    before, now = old.history.schema.grid.freq, dataset.schema.grid.freq
    if now != before:
        raise InputError(
            f"The data have the step {now}, but the model's is {before}. Give data of that step, "
            "or run a new job."
        )
    fitted = old.history.panel.start + old.history.panel.length
    fitted = min(fitted, old.about.get("window") or fitted)
    if dataset.panel.length < LEAST_SHARE * fitted:
        raise InputError(
            f"The data have {dataset.panel.length:,} steps, and the model was fitted on "
            f"{fitted:,}. A refit learns from its data alone, so give the whole history, not only "
            "the new rows. To forecast from new rows without a refit, use `predict --history`."
        )
