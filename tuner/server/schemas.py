"""The bodies of requests and responses. Nothing in a request names a file, a machine or code."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator, model_validator

from tuner.family import BUILT_IN_MODELS
from tuner.planning.yaml_files import MAX_YAML_DEPTH
from tuner.spec import (
    NAME_PATTERN,
    Budget,
    DataOptions,
    SearchOptions,
    Strict,
    Texts,
    given,
)

DATASET_PATTERN = r"^[0-9a-f]{32}$"
DatasetId = Annotated[str, Field(pattern=DATASET_PATTERN)]


class Body(Strict, defer_build=False):  # FastAPI warns about a deferred model
    @model_validator(mode="before")
    @classmethod
    def _plain_values(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        for name, value in values.items():
            if _nests_deeper(value, MAX_YAML_DEPTH):
                raise ValueError(f"{name!r:.60} nests over {MAX_YAML_DEPTH} levels deep")
            try:
                json.dumps([name, value], allow_nan=False, ensure_ascii=False).encode()
            except ValueError:
                raise ValueError(f"{name!r:.60} must hold finite numbers and valid text") from None
        return given(values)


def _nests_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return not levels or any(_nests_deeper(item, levels - 1) for item in inner)


class JobRequest(SearchOptions, DataOptions, Body):
    """The options of `tuner run`, with underscores."""

    dataset: DatasetId = Field(description="The `id` of an upload.")
    from_job: str | None = Field(
        default=None,
        pattern=NAME_PATTERN,
        description="Start from a job's settings and best trials.",
    )
    horizon: int | None = Field(  # type: ignore[assignment]
        None, description="Steps to forecast. Required, unless `from_job` gives it."
    )
    models: Texts = Field(default=[], description=f"Of {', '.join(BUILT_IN_MODELS)}. Default: all.")
    space: dict[str, Any] = Field(
        default={}, description="Overrides of the built-in search spaces."
    )
    workers: int | None = Field(
        default=None, description="Fits to run at once. Default: the service's."
    )
    device: Literal["auto", "cpu", "cuda"] | None = Field(
        default=None, description="Where to train."
    )

    @field_validator("models")
    @classmethod
    def _built_in(cls, models: list[str]) -> list[str]:
        if not set(models) <= set(BUILT_IN_MODELS):
            raise ValueError(f"the service runs only {', '.join(BUILT_IN_MODELS)}")
        return models

    @field_validator("timezone")
    @classmethod
    def _not_a_file(cls, zone: str) -> str:
        if zone.startswith("dateutil/"):  # pandas takes what follows as a path
            raise ValueError("name a zone such as Europe/Paris")
        return zone


class ResumeRequest(Budget, Body):
    """`trials` counts the whole job and `time_limit` counts from now. Empty keeps the budget."""


class ForecastRequest(Body):
    history: DatasetId | None = Field(
        default=None, description="Newer data. Default: the job's own."
    )
    future: DatasetId | None = Field(default=None, description="Known covariates over the horizon.")
    trial: int | None = Field(
        default=None, ge=0, description="Use this trial instead of the best model."
    )
    template: bool = Field(
        default=False, description="Return the rows that `future` must fill instead."
    )
    format: Literal["json", "csv"] = "json"


class RegisterRequest(Body):
    model: str = Field(pattern=NAME_PATTERN, description="The name in MLflow's registry.")
    trial: int | None = Field(
        default=None, ge=0, description="Register this trial instead of the best model."
    )
    force: bool = Field(default=False, description="Make it the champion, better or not.")


FIELDS = {name for body in Body.__subclasses__() for name in body.model_fields}


class Upload(BaseModel):
    id: str
    bytes: int


class Problem(BaseModel):
    detail: str
