"""Writes a model as a folder that both `tuner.load` and MLflow open."""

import tempfile
from pathlib import Path
from unittest import mock

import mlflow  # before its submodules, or it can deadlock with the mirror's thread

from tuner.export.environment import gather
from tuner.export.example import input_example
from tuner.export.format import save
from tuner.export.model import Model
from tuner.tracking.signature import signature_of

# It reads every installed package's file list, to compare our pins with where they came from.
SLOW_CHECK = "mlflow.utils.environment.warn_dependency_requirement_mismatches"


def save_model(model: Model, folder: Path) -> None:
    """It does not run the model, so it imports neither torch nor a user's code."""
    with tempfile.TemporaryDirectory() as code, mock.patch(SLOW_CHECK):
        families = [member.family for member in model.members]
        has_holidays = bool(model.history.schema.holidays)
        requirements = gather(families, Path(code), has_holidays=has_holidays)
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module="tuner.pyfunc",
            code_paths=[str(path) for path in Path(code).iterdir()],
            pip_requirements=requirements,
            signature=signature_of(model),
            input_example=input_example(model),
        )
    save(model, folder)
