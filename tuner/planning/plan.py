"""A job's plan: its options resolved against the data, as the record stores it."""

from typing_extensions import TypedDict  # pydantic cannot read Python 3.11's own

from tuner.evaluation.folds import Validation
from tuner.evaluation.results import Metrics
from tuner.family import BASELINES, DataSize, Family, Setup
from tuner.planning.space import Space
from tuner.spec import JobSpec, Strict


class DataSummary(TypedDict):
    series: int
    observations: int
    mean: float
    start: str | int
    end: str | int
    freq: str
    season: int
    time: list[str]
    target: list[str]
    id: list[str]
    known: list[str]
    past: list[str]
    static: list[str]
    missing: int
    digest: str


class FoldDates(TypedDict):
    name: str
    train_start: str
    train_end: str
    test_start: str
    test_end: str
    origins: int


class Plan(Strict):
    spec: JobSpec  # without credentials
    setup: Setup
    validation: Validation
    families: dict[str, Family]
    spaces: dict[str, Space]
    size: DataSize
    data: DataSummary
    fold_dates: list[FoldDates]
    resources: str
    notes: list[str]
    baselines: tuple[str, ...] = BASELINES[:6]  # all that there were before plans listed them
    benchmark: Metrics | None = None  # of the user's own forecast, on the folds
    # With --from: the last time that helped to pick its starts, and whether that is in the holdout.
    chosen_until: str | None = None
    holdout_was_seen: bool = False

    def family(self, name: str) -> Family:
        """One of the job's families, or a baseline."""
        return self.families.get(name) or Family(name)

    @property
    def benchmark_name(self) -> str:
        """Its column's, unless a model has that."""
        name = self.spec.benchmark or ""
        return f"{name} (benchmark)" if name in (*BASELINES, *self.families, "ensemble") else name
