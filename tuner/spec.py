"""The options of a job. The command line, the Python API and the service all parse into these."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from tuner.errors import InputError
from tuner.family import BUILT_IN_MODELS

DEFAULT_SECONDS = 600.0
MOST_PROBLEMS = 10
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"

FROM_USER = "from a user"  # as opposed to a stored plan, which must open whatever it holds

Metric = Literal["mase", "rmsse", "mae", "mse", "rmse", "mape", "smape", "wape", "wql", "crps"]
Options = TypeVar("Options", bound=BaseModel)


def _as_list(value: Any) -> Any:
    if value is None:
        return []
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value if isinstance(value, Iterable) else [value]


def _as_texts(value: Any) -> Any:
    items = _as_list(value)
    return [str(item) for item in items] if isinstance(items, list | tuple) else items


def _as_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not re.fullmatch(r"(\d+(\.\d+)?\s*[hms]\s*)+|\d+(\.\d+)?", value.strip()):
        raise ValueError("write a duration such as 90, 90s, 10m or 1h30m")
    unit = {"h": 3600, "m": 60, "s": 1, "": 1}
    return sum(float(n) * unit[u] for n, u in re.findall(r"([\d.]+)\s*([hms]?)", value))


Label = Annotated[str, Field(coerce_numbers_to_str=True)]  # YAML reads `freq: 1` as a number
Texts = Annotated[list[str], BeforeValidator(_as_texts)]
Seconds = Annotated[float, Field(gt=0, le=30 * 86400), BeforeValidator(_as_seconds)]
Levels = Annotated[
    list[Annotated[float, Field(ge=0.001, le=0.999)]],
    Field(min_length=1, max_length=99),
    BeforeValidator(_as_list),
    AfterValidator(lambda levels: sorted({round(level, 6) for level in levels})),
]


def _option(description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class DataOptions(Strict):
    """How to read a table."""

    time: Texts = _option("Time column, or several to join (Date,Time). Default: inferred.", [])
    target: Texts = _option("Column to forecast, several, or '*'. Default: y, or inferred.", [])
    id: Texts = _option("Columns that name a series (origin,destination). Default: inferred.", [])
    known: Texts = _option("Covariates known in advance.", [])
    past: Texts = _option("Covariates that are only observed.", [])
    static: Texts = _option("Covariates with one value per series.", [])
    holidays: str | None = _option(
        "Public holidays of a country or region (US, DE-BY), or a static column of such codes."
    )
    weight: Label | None = _option("Column that weighs each series or row, such as its price.")
    benchmark: Label | None = _option("Column with your present forecast, to compare with.")
    missing: Texts = _option("Markers that stand for a missing value, such as -200.", [])
    absent: Literal["zero", "missing"] | None = _option("What an absent row means.")
    aggregate: Literal["mean", "sum", "min", "max", "first", "last"] | None = _option(
        "Combine rows that fall in one step: duplicates, or data finer than --freq."
    )
    freq: Label | None = _option(
        "Step between rows: 15min, h, D, B, W, SMS, MS, QS. Default: inferred."
    )
    season: int | None = _option("Main period, in steps. Default: from the step.", ge=1, le=100_000)
    timezone: str | None = _option("Zone of local times that carry none, such as Europe/Paris.")
    date_order: Literal["day-first", "month-first"] | None = _option(
        "How to read 01/02/2024, when the column does not settle it."
    )
    decimal: Literal[".", ","] | None = _option("Decimal mark, when the file does not settle it.")
    encoding: str | None = _option("Text encoding, if neither Unicode nor Western, such as cp1251.")
    sheet: Label | None = _option("Sheet of a workbook.")


class Budget(Strict):
    """When the search ends: at whichever limit comes first."""

    trials: int | None = _option("Number of trials.", ge=1, le=100_000)
    time_limit: Seconds | None = _option(
        "Time for the whole job, such as 90s or 10m. Default: 10m, unless --trials is given."
    )


class SearchOptions(Budget):
    """What to search and how to score it. Nothing here names a file or a machine."""

    horizon: int = _option("Steps to forecast.", ..., ge=1, le=10_000)
    models: Texts = _option(
        f"Of {', '.join(BUILT_IN_MODELS)}; or your own FILE.py or package.module. "
        "Default: every built-in one that is ready.",
        [],
    )
    space: dict[str, Any] = _option("YAML file that overrides the built-in search spaces.", {})
    metric: Metric | None = _option("Objective. Default: mase, or rmsse for mostly-zero data.")
    quantiles: Levels = _option("Quantiles to forecast.", [n / 10 for n in range(1, 10)])
    floor: float | None = _option("No forecast or quantile goes below this.")
    cap: float | None = _option("No forecast or quantile goes above this.")
    folds: int | None = _option("Validation folds. Default: 3, data allowing.", ge=1, le=50)
    origins: int | None = _option("Forecasts scored per fold. Default: several.", ge=1, le=100_000)
    holdout: int | None = _option(
        "Final forecasts that no choice sees. Default: several.", ge=0, le=100_000
    )
    step: int | None = _option(
        "Steps between forecast origins. Default: the horizon.", ge=1, le=10**8
    )
    gap: int = _option("Steps between the last value and the horizon.", 0, ge=0, le=10_000)
    window: int | None = _option(
        "Train on only this many latest steps. Default: all.", ge=2, le=10**8
    )
    cutoffs: Texts = _option("Last training time of each fold.", [], max_length=50)
    prune: bool = _option("Stop unpromising trials early.", True)
    trial_timeout: Seconds | None = _option(
        "Kill a fit that runs this long. Default: 20 times its estimate, at least 10m."
    )
    seed: int = _option("Seed of the search and of training.", 0, ge=0, le=2**31 - 1)
    name: str | None = _option("Name of the job. Default: generated.", pattern=NAME_PATTERN)

    @model_validator(mode="after")
    def _folds_or_cutoffs(self) -> Self:
        if self.cutoffs and self.folds not in (None, len(self.cutoffs)):
            raise ValueError("give either folds or cutoffs, not both")
        if self.floor is not None and self.cap is not None and self.floor >= self.cap:
            raise ValueError(f"floor is {self.floor:g}, but must be below cap, {self.cap:g}")
        return self


class Placement(Strict):
    """Where a job runs and logs."""

    workers: int | None = _option("Fits to run at once. Default: one per core.", ge=1, le=4096)
    device: Literal["auto", "cpu", "cuda"] = _option("Where to train.", "auto")
    ray_address: str | None = _option("HOST:PORT of a Ray cluster. Default: embedded Ray.")
    wait_for_nodes: Seconds | None = _option("How long an autoscaler may take to add nodes.")
    tracking_uri: str | None = _option("MLflow server. Default: SQLite in the workspace.")

    @model_validator(mode="after")
    def _names_a_store(self, info: ValidationInfo) -> Self:
        uri = self.tracking_uri if info.context == FROM_USER else None
        if uri and not re.match(r"(https?|sqlite|postgresql|mysql|mssql)(\+\w+)?://", uri):
            raise ValueError(
                "tracking_uri must be a URI of an MLflow server or database, such as "
                "http://127.0.0.1:5000 or sqlite:///mlflow.db; a folder or Databricks will not do"
            )
        return self


class JobSpec(Placement, SearchOptions, DataOptions):
    """Every option of a job."""


def given(options: Mapping[Any, Any]) -> dict[str, Any]:
    """Options by their fields' names, from their flags' names too. None means not given."""
    found = {str(key).replace("-", "_"): v for key, v in options.items() if v is not None}
    if "from" in found:
        found["from_job"] = found.pop("from")
    if (no_prune := found.pop("no_prune", False)) not in (True, False):
        raise InputError(f"no_prune is {no_prune!r:.60}: write true or false")
    return found | {"prune": False} if no_prune else found


def parse(kind: type[Options], options: Mapping[str, Any]) -> Options:
    """Raises InputError naming each bad field."""
    try:
        return kind.model_validate(given(options), context=FROM_USER)
    except ValidationError as error:
        raise InputError(describe(error.errors(), kind.model_fields)) from None


def describe(problems: Sequence[Mapping[str, Any]], options: Collection[str]) -> str:
    """Pydantic's errors as one message. `options` are the names that a typo may have meant."""

    def one(problem: Mapping[str, Any]) -> str:
        rule = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            return rule
        field = f"{problem['loc'][0]!s:.60}"
        if problem["type"] == "missing":
            return f"{field} is required"
        if problem["type"] == "extra_forbidden":
            meant = difflib.get_close_matches(field, set(options) - {field}, 1, 0.75)
            return f"{field} is not an option" + (f" (did you mean {meant[0]}?)" if meant else "")
        return f"{field} is {problem['input']!r:.60}: {rule}"

    return "; ".join(map(one, problems[:MOST_PROBLEMS]))
