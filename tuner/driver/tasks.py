"""What a driver process can be asked to do. A task travels as JSON on its command line."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from tuner.spec import Strict


class Search(Strict):
    """Search, then finish."""

    kind: Literal["search"] = "search"


class Fit(Strict):
    """Fit one trial on all the data, or else choose and fit the best model so far."""

    kind: Literal["fit"] = "fit"
    trial: int | None = None


class Register(Strict):
    kind: Literal["register"] = "register"
    name: str
    trial: int | None
    force: bool
    reply: Path  # gets the result, as JSON


class CatchUp(Strict):
    """Only bring MLflow up to date."""

    kind: Literal["catch up"] = "catch up"


Task = Search | Fit | Register | CatchUp


def read_task(text: str) -> Task:
    return TypeAdapter[Task](Annotated[Task, Field(discriminator="kind")]).validate_json(text)
