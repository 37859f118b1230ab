"""What a driver process can be asked to do. An order travels as JSON."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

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
    status: int = 0  # to exit with


Task = Search | Fit | Register | CatchUp


class Order(Strict):
    folder: Path  # the job's
    task: Annotated[Task, Field(discriminator="kind")]
    environment: dict[str, str] = Field(default_factory=dict)  # credentials: not for a command line
