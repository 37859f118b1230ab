"""What a job's events add up to. The search, the status and MLflow are all read from this."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from tuner.evaluation.results import mean_metrics
from tuner.planning.plan import Plan
from tuner.store import events
from tuner.store.events import Chosen, Event, Phase, Scored, TrialState

# A trial first trains briefly on the newest fold, then fully on it, then on all the others.
BRIEF, ONE_FOLD, ALL_FOLDS = range(3)


@dataclass
class Trial:
    """One configuration. Baselines are kept the same way, under negative numbers."""

    number: int
    model: str
    params: dict[str, Any]
    rung: int
    started: float
    state: TrialState = "running"
    is_start: bool = False  # no search picked it, so its score owes nothing to selection
    ended: float | None = None
    elapsed: float | None = None  # the job's running time when this ended
    reason: str = ""
    blameless: bool = False  # it failed, but not through its configuration
    brief: Scored | None = None
    folds: dict[int, Scored] = field(default_factory=dict)
    losses: int = 0  # times that its worker was lost
    seconds: float = 0
    score: float | None = None  # the mean over all folds; None unless complete

    @property
    def is_baseline(self) -> bool:
        return self.number < 0

    @property
    def label(self) -> str:
        return self.model if self.is_baseline else f"{self.model}-{self.number}"

    @property
    def results(self) -> list[Scored]:
        return [*([self.brief] if self.brief else []), *self.folds.values()]

    @property
    def metrics(self) -> dict[str, float]:
        """Every metric's mean over the folds done."""
        return mean_metrics([result.metrics for result in self.folds.values()])

    def score_at(self, rung: int) -> float | None:
        """Scores are comparable only within a rung."""
        if rung == ALL_FOLDS:
            return self.score
        result = self.brief if rung == BRIEF else self.folds.get(max(self.folds, default=0))
        return result.score if result else None

    @property
    def is_comparable(self) -> bool:
        """Not while its folds run side by side: whichever ends first need not be the newest."""
        return self.score is not None or self.rung != ALL_FOLDS or self.brief is not None

    @property
    def best_known(self) -> tuple[int, float] | None:
        """The highest rung with a score, and that score."""
        scores = ((rung, self.score_at(rung)) for rung in (ALL_FOLDS, ONE_FOLD, BRIEF))
        return next(((rung, score) for rung, score in scores if score is not None), None)


@dataclass
class JobState:
    id: str = ""
    name: str = ""
    created: float = 0
    plan: Plan = field(init=False, repr=False)
    versions: dict[str, str] = field(default_factory=dict)
    phase: Phase = "queued"
    error: str = ""
    bad_input: bool = False
    trial_limit: int | None = None
    time_limit: float | None = None  # of `elapsed`
    elapsed: float = 0  # seconds that drivers have run
    trials: dict[int, Trial] = field(default_factory=dict)
    baselines: dict[int, Trial] = field(default_factory=dict)
    unfinished: dict[int, Trial] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    result: Chosen | None = None  # the latest choice of a best model
    result_is_current: bool = False
    looks: int = 0  # at the holdout
    mlflow: dict[str, str] = field(default_factory=dict)
    mlflow_is_open: bool = False  # no driver has tried to end the job's run since it started
    mlflow_error: str = ""  # why MLflow was behind when the last driver ended
    _latest: float = 0
    _budget_is_spent: bool = False

    @property
    def deadline(self) -> float:
        """When the time limit of a running job falls."""
        return self._latest + (self.time_limit or math.inf) - self.elapsed

    @property
    def has_work_left(self) -> bool:
        """Whether a driver would train anything."""
        spent = self._budget_is_spent or len(self.trials) >= (self.trial_limit or math.inf)
        return bool(self.unfinished) or not (spent and self.result_is_current)

    @property
    def current_result(self) -> Chosen | None:
        """The latest choice, unless a trial has been completed since."""
        return self.result if self.result_is_current else None

    def trial(self, number: int) -> Trial:
        return (self.baselines if number < 0 else self.trials)[number]

    def ranked(self) -> list[Trial]:
        """Complete trials and baselines, best first."""
        everything = [*self.baselines.values(), *self.trials.values()]
        complete = (trial for trial in everything if trial.score is not None)
        return sorted(complete, key=lambda trial: (trial.score, abs(trial.number)))

    def apply(self, event: Event) -> None:
        if self.phase == "running" and not isinstance(event, events.Started | events.Queued):
            self.elapsed += max(event.time - self._latest, 0)
        self._latest = event.time
        match event:
            case events.Created():
                self.id, self.name, self.created = event.id, event.name, event.time
                self.plan, self.versions = event.plan, event.versions
            case events.Budgeted():
                self.trial_limit, self.time_limit = event.trials, event.seconds
                self._budget_is_spent = False
            case events.Queued():
                self.phase = "queued"
            case events.Started():
                self.phase, self.error, self.bad_input = "running", "", False
                self.elapsed += event.head_start
                self.mlflow_is_open |= bool(self.mlflow)
                if event.tracking_uri:
                    spec = self.plan.spec.model_copy(update={"tracking_uri": event.tracking_uri})
                    self.plan = self.plan.model_copy(update={"spec": spec})
            case events.Halted():
                self.phase, self.error, self.bad_input = event.state, event.error, event.bad_input
                self._budget_is_spent |= self.phase == "finished"
            case events.Noted():
                self.notes.append(event.text)
            case events.Tracked():
                self.mlflow = {"experiment_id": event.experiment_id, "run_id": event.run_id}
                self.mlflow_is_open = True
            case events.Mirrored():
                self.mlflow_error, self.mlflow_is_open = event.error, False
            case Chosen():
                self.result, self.result_is_current = event, True
                self.looks += event.holdout is not None
            case events.Proposed():
                trial = Trial(event.number, event.model, event.params, event.rung, event.time)
                trial.is_start = event.start
                (self.baselines if trial.is_baseline else self.trials)[trial.number] = trial
                self.unfinished[trial.number] = trial
            case _:
                self._apply_to_trial(self.trial(event.number), event)

    def _apply_to_trial(self, trial: Trial, event: events.TrialEvent) -> None:
        match event:
            case Scored():
                trial.seconds += event.seconds
                if event.brief:
                    trial.brief = event
                else:
                    trial.folds[event.fold] = event
            case events.Promoted():
                trial.rung += 1
            case events.Lost():
                trial.losses += 1
            case events.Ended():
                trial.seconds += event.seconds
                trial.reason, trial.blameless = event.reason, event.blameless
                trial.ended, trial.elapsed = event.time, self.elapsed
                if event.state == "complete":
                    trial.score = fmean(result.score for result in trial.folds.values())
                    self.result_is_current = False
                trial.state = event.state  # last: other threads take it as the sign of an end
                del self.unfinished[trial.number]
