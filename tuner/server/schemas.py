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
    Levels,
    SearchOptions,
    Seconds,
    Strict,
    Texts,
    given,
)

EXAMPLE = "example"
DATASET_PATTERN = rf"^([0-9a-f]{{32}}|{EXAMPLE})$"
MOST_TRIALS, MOST_STEPS, MOST_JOBS = 100_000, 10_000, 10**9

DatasetId = Annotated[str, Field(pattern=DATASET_PATTERN)]
Format = Literal["json", "csv", "parquet"]
MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}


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

    dataset: DatasetId = Field(description=f"The `id` of an upload, or `{EXAMPLE}`.")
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


class ModelRequest(Body):
    trial: int | None = Field(
        default=None,
        ge=0,
        le=MOST_TRIALS,
        strict=True,
        description="A trial's number, from 0. Leave it out for the best model.",
    )


class ForecastRequest(ModelRequest):
    history: DatasetId | None = Field(
        default=None, description="Newer data. Default: the job's own."
    )
    future: DatasetId | None = Field(default=None, description="Known covariates over the horizon.")
    by: Texts | None = Field(
        default=None, description="Sum the series by these id or static columns; [] sums them all."
    )
    over: int | None = Field(
        default=None, ge=1, le=MOST_STEPS, description="Sum over blocks of this many steps."
    )
    quantiles: Levels | None = Field(default=None, description="Default: the job's.")
    template: bool = Field(
        default=False, description="Return the rows that `future` must fill instead."
    )
    format: Format | None = Field(default=None, description="Default: by `Accept`, or JSON.")


class RefitRequest(ModelRequest):
    dataset: DatasetId = Field(description="The `id` of an upload with the newer data.")


class ScoreRequest(ModelRequest):
    forecast: DatasetId = Field(description="The `id` of an upload with the earlier forecast.")
    actuals: DatasetId = Field(description="The `id` of an upload with the actual values.")


class RegisterRequest(ModelRequest):
    model: str = Field(pattern=NAME_PATTERN, description="The name in MLflow's registry.")
    force: bool = Field(default=False, description="Make it the champion, better or not.")


class ExplainRequest(Body):
    time_limit: Seconds | None = Field(default=None, description="Default: a minute.")


class OutlookRequest(Body):
    future: DatasetId | None = None
    series: str = ""


_BODIES = (*Body.__subclasses__(), *ModelRequest.__subclasses__())
FIELDS = {name for body in _BODIES for name in body.model_fields}


class Upload(BaseModel):
    id: str
    bytes: int


class Problem(BaseModel):
    detail: str
