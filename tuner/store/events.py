"""Everything that a job's record can hold. A new field needs a default, for older records."""

from functools import cache
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from tuner.evaluation.results import HoldoutResult, Metrics
from tuner.family import Params
from tuner.forecast.recipe import Finish
from tuner.planning.plan import Plan

Phase = Literal["queued", "running", "finished", "stopped", "interrupted", "failed"]
TrialState = Literal["running", "complete", "pruned", "failed"]


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class _Event(_Value):
    time: float = 0  # the record sets it


class Created(_Event):
    kind: Literal["created"] = "created"
    id: str
    name: str
    plan: Plan
    versions: dict[str, str]


class Budgeted(_Event):
    kind: Literal["budget"] = "budget"
    trials: int | None
    seconds: float | None


class Queued(_Event):
    kind: Literal["queued"] = "queued"


class Started(_Event):
    kind: Literal["started"] = "started"
    head_start: float  # seconds that the user had already waited
    tracking_uri: str | None = None


class Halted(_Event):
    kind: Literal["halted"] = "halted"
    state: Phase
    error: str = ""
    bad_input: bool = False


class Noted(_Event):
    kind: Literal["note"] = "note"
    text: str


class Tracked(_Event):
    kind: Literal["tracked"] = "tracked"
    experiment_id: str
    run_id: str


class Mirrored(_Event):
    kind: Literal["mirrored"] = "mirrored"
    error: str


class Share(_Value):
    trial: int
    weight: float


class Chosen(_Event):
    kind: Literal["chosen"] = "chosen"
    model: str
    score: float
    metrics: Metrics
    members: list[Share]
    finish: Finish
    holdout: HoldoutResult | None
    notes: list[str]

    @property
    def weights(self) -> dict[int, float]:
        return {member.trial: member.weight for member in self.members}


class Proposed(_Event):
    kind: Literal["trial"] = "trial"
    number: int
    model: str
    params: Params
    rung: int
    start: bool = False


class Timing(_Value):
    """Seconds of a fit, by part. Whatever else it took was spent on setting up and scoring."""

    loading: float = 0
    steps: float = 0
    forecasts: float = 0


class Scored(_Event):
    kind: Literal["scored"] = "scored"
    number: int
    fold: int
    brief: bool
    score: float
    metrics: Metrics = {}
    curve: list[tuple[int, float]] = []
    trained: int = 0
    seconds: float = 0
    timing: Timing | None = None


class Promoted(_Event):
    kind: Literal["promoted"] = "promoted"
    number: int


class Lost(_Event):
    kind: Literal["lost"] = "lost"
    number: int
    reason: str


class Ended(_Event):
    kind: Literal["ended"] = "ended"
    number: int
    state: TrialState
    reason: str = ""
    blameless: bool = False
    seconds: float = 0


JobEvent = Created | Budgeted | Queued | Started | Halted | Noted | Tracked | Mirrored | Chosen
TrialEvent = Scored | Promoted | Lost | Ended
Event = JobEvent | Proposed | TrialEvent


@cache
def adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="kind")])
