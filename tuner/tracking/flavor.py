"""Writes a model as a folder that both `tuner.load` and MLflow open."""

from pathlib import Path

import mlflow.pyfunc

import tuner
from tuner.bundle import Model


def save_model(model: Model, folder: Path) -> None:
    mlflow.pyfunc.save_model(
        str(folder),
        loader_module="tuner.pyfunc",
        code_paths=[str(Path(tuner.__file__).parent)],
        pip_requirements=["numpy", "pandas"],
    )
    model.save(folder)
