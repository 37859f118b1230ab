"""Successive halving over steps and folds, within a budget of trials and time."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from tuner.execution.worker import Outcome, Piece
from tuner.family import BASELINES
from tuner.planning.plan import Plan
from tuner.planning.space import Config
from tuner.search.pace import Pace
from tuner.search.sharing import by_claim
from tuner.search.tpe import Search
from tuner.store import events
from tuner.store.state import ALL_FOLDS, BRIEF, ONE_FOLD, JobState, Trial

KEPT_SHARE = {BRIEF: 1 / 3, ONE_FOLD: 1 / 2}  # of a family's trials at each rung
START_MARGIN = {BRIEF: 0.15, ONE_FOLD: 0.08}  # how far a start may trail its family's best
BRIEF_SHARE = 1 / 3  # of a trial's steps
FEWEST_STEPS_TO_PAUSE = 30
TRIAL_SHARE = 0.08  # of all the workers' time, the most that one trial should take
COSTLY_SHARE = 0.33  # likewise, for a family whose forecasts are costly, its holdout included
FINISH_SHARE = 0.2  # of the time limit, the most that an ensemble's refits may take
EXPECTED_MEMBERS = 3  # besides each family's best
LEAST_RESERVE = 1.0  # seconds, for the baselines
START_CLAIM = 3  # times a family's trust: its least share while it has starts left
MAX_LOSSES = 3
FAILURES_TO_GIVE_UP = 5


def has_only_failed(trials: Collection[Trial]) -> bool:
    failed = sum(trial.state == "failed" for trial in trials)
    return failed >= FAILURES_TO_GIVE_UP and all(
        t.state == "failed" or not t.results for t in trials
    )


class Scheduler:
    """Reads the job's state and reports each decision to `emit`, which must update that state."""

    def __init__(self, plan: Plan, state: JobState, emit: Callable[[events.Event], None]) -> None:
        self.plan, self.state, self.emit = plan, state, emit
        self.folds = plan.validation.folds
        self.pace = Pace(plan, state)
        self.searches = {name: Search(space) for name, space in plan.spaces.items()}
        self.starts = {
            name: list({_key(name, start): start for start in space.starts}.values())
            for name, space in plan.spaces.items()
        }
        self.families: dict[str, list[Trial]] = {name: [] for name in plan.spaces}
        self.tried: set[tuple] = set()
        self.closed: set[str] = set()  # families with nothing left that fits
        self._estimates: dict[int, float] = {}
        for trial in state.trials.values():
            self._remember(trial)
        for trial in list(state.unfinished.values()):
            self._review(trial)

    def add_baselines(self) -> None:
        """Those that the job lacks. A user's family of the same name stands in for one."""
        for number, name in enumerate(BASELINES, 1):
            is_wanted = name in self.plan.baselines and name not in self.families
            if is_wanted and -number not in self.state.baselines:
                params = {"kind": name}
                self.emit(
                    events.Proposed(number=-number, model=name, params=params, rung=ALL_FOLDS)
                )

    def reserve(self, slots: int) -> float:
        """Seconds to keep back for fitting the best trials before the holdout and on all data."""
        ranked = [trial for trial in self.state.ranked() if not trial.is_baseline]
        leaders = {trial.model: trial for trial in reversed(ranked)}.values()
        likely = {t.number: t for t in (*ranked[:EXPECTED_MEMBERS], *leaders)}.values()
        if not likely:
            return LEAST_RESERVE
        fits = {trial.number: self.pace.finishing(trial) for trial in likely}
        together = sum(map(sum, fits.values())) / slots + LEAST_RESERVE
        vital = (t for t in likely if t is ranked[0] or self._is_costly(t.model))
        longest = max(max(fits[trial.number]) for trial in vital)
        most = FINISH_SHARE * (self.state.time_limit or math.inf)
        return 1.2 * max(min(together, most), longest, sum(fits[ranked[0].number]) / slots)

    def next(
        self, flying: Collection[Piece], free: Callable[[str], bool], slots: int, left: float
    ) -> Piece | None:
        """The next piece to start, given the seconds left for searching."""
        busy = {(piece.trial, piece.fold) for piece in flying}
        for trial in list(self.state.unfinished.values()):
            waiting = [p for p in self._pieces(trial) if (p.trial, p.fold) not in busy]
            if not waiting or not free(trial.model):
                continue
            piece = waiting[0]
            if trial.is_baseline or left == math.inf:
                return piece
            needed = self.pace.expected(trial.model, trial.params, piece.steps - piece.resumes_at)
            # A trial's first piece runs even if unaffordable on paper: it may be the only hope.
            if left > (needed if trial.results else 0):
                return replace(piece, seconds=left, forecast_seconds=self.pace.forecast(trial))
            self._end(trial, "pruned", "out of time")
        if left > 0 and self._start_trial(free, slots, left):
            return self.next(flying, free, slots, left)
        return None

    def is_done(self, left: float) -> bool:
        spent = left <= 0 or len(self.state.trials) >= (self.state.trial_limit or math.inf)
        return not self.state.unfinished and (spent or len(self.closed) == len(self.families))

    def tell(self, piece: Piece, outcome: Outcome) -> None:
        trial = self.state.trial(piece.trial)
        if trial.state != "running":  # another of its folds has already ended it
            return
        if outcome.status == "late":
            self._end(trial, "pruned", outcome.reason, seconds=outcome.seconds)
        elif outcome.status == "failed":
            self._end(trial, "failed", outcome.reason, seconds=outcome.seconds)
        elif outcome.status == "lost" and trial.losses < MAX_LOSSES:
            self.emit(events.Lost(number=trial.number, reason=outcome.reason))
        elif outcome.status == "lost":
            self._end(trial, "failed", outcome.reason, blameless="memory" not in outcome.reason)
        else:
            result = events.Scored(
                number=trial.number,
                fold=self.folds.index(piece.fold),
                brief=piece.pauses,
                score=outcome.metrics[self.plan.setup.metric],
                metrics={} if piece.pauses else outcome.metrics,
                curve=[(step, float(f"{loss:.5g}")) for step, loss in outcome.curve],
                trained=outcome.trained,
                seconds=outcome.seconds,
                timing=outcome.timing,
            )
            self.emit(result)
            self.pace.observe(trial, result)
            self._review(trial)

    def _pieces(self, trial: Trial) -> list[Piece]:
        """What the trial's rung still lacks."""
        steps, newest = trial.params.get("steps", 0), len(self.folds) - 1

        def piece(fold: int, steps: int, resumes_at: int = 0) -> Piece:
            return Piece(
                trial.number, trial.model, trial.params, self.folds[fold], steps, resumes_at
            )

        if trial.rung == BRIEF:
            return [] if trial.brief else [piece(newest, round(steps * BRIEF_SHARE))]
        wanted = [newest] if trial.rung == ONE_FOLD else range(newest, -1, -1)
        paused = trial.brief.trained if trial.brief and trial.rung == ONE_FOLD else 0
        return [piece(fold, steps, paused) for fold in wanted if fold not in trial.folds]

    def _review(self, trial: Trial) -> None:
        if self._pieces(trial):
            return
        if len(trial.folds) == len(self.folds):
            self._end(trial, "complete")
            return
        family, own = self.families[trial.model], trial.score_at(trial.rung) or 0
        scores = [score for other in family if (score := other.score_at(trial.rung)) is not None]
        rank = sum(score < own for score in scores)
        # The starts differ widely, which an ensemble gains from even if none of them wins.
        is_near = trial.is_start and own <= min(scores) * (1 + START_MARGIN[trial.rung])
        if trial is family[0] or is_near or rank < math.ceil(len(scores) * KEPT_SHARE[trial.rung]):
            self.emit(events.Promoted(number=trial.number))
        else:
            stage = "brief training" if trial.rung == BRIEF else "the newest fold"
            self._end(trial, "pruned", f"ranked {rank + 1} of {len(scores)} after {stage}")

    def _end(self, trial: Trial, state: events.TrialState, reason: str = "", **fields: Any) -> None:
        self.emit(events.Ended(number=trial.number, state=state, reason=reason, **fields))

    def _start_trial(self, free: Callable[[str], bool], slots: int, left: float) -> bool:
        if len(self.state.trials) >= (self.state.trial_limit or math.inf):
            return False
        if not any(free(name) for name in self.families.keys() - self.closed):
            return False
        untried = sorted((n for n, trials in self.families.items() if not trials), key=self._entry)
        for name in dict.fromkeys(chain(untried, self._by_claim())):
            if name in self.closed:
                continue
            if not free(name):
                if self.state.trial_limit:  # or idle cores would give all the trials to one family
                    return False
                continue
            params = (
                None if has_only_failed(self.families[name]) else self._choose(name, slots, left)
            )
            if params is None:
                self._close(name)
                continue
            pauses = int(params.get("steps", 0)) >= FEWEST_STEPS_TO_PAUSE
            rung = ALL_FOLDS if not self.plan.spec.prune else BRIEF if pauses else ONE_FOLD
            number = len(self.state.trials)
            start = self._is_fixed(name, params)
            self.emit(
                events.Proposed(number=number, model=name, params=params, rung=rung, start=start)
            )
            self._remember(self.state.trials[number])
            return True
        return False

    def _by_claim(self) -> list[str]:
        """A family's first start says little of its others, so those get their turn."""
        least = {
            name: START_CLAIM * self.plan.family(name).traits.trust
            for name, trials in self.families.items()
            if len(trials) < len(self.starts[name])
        }
        costly = [name for name in self.families if self._is_costly(name)]
        return by_claim(self.families, self._cost, least, costly)

    def _is_fixed(self, name: str, params: Config) -> bool:
        """Whether it is a start, perhaps shortened, that no search has picked."""
        space, effort = self.plan.spaces[name], {self.plan.family(name).traits.effort: 0}
        fixed = (start for start in space.starts if start not in space.inherited)
        return any(params | effort == start | effort for start in fixed)

    def _entry(self, name: str) -> float:
        """A family's first trial: its estimated seconds over the weight that it can expect."""
        if self.state.time_limit and self._is_costly(name):
            return 0  # its folds were sized for it, and later it would no longer fit
        fit = self.pace.estimated(name, self.plan.spaces[name].starts[0])
        traits = self.plan.family(name).traits
        return (traits.loading + len(self.folds) * fit) / traits.trust if traits.trust else math.inf

    def _is_costly(self, name: str) -> bool:
        return self.pace.is_costly(name, self.plan.spaces[name].starts[0])

    def _close(self, name: str) -> None:
        self.closed.add(name)
        trials, note = self.families[name], ""
        if has_only_failed(trials):
            note = f"{name} was given up: all its trials failed, the first with {trials[0].reason}"
        elif not trials:
            note = f"{name} was not tried: no configuration of it fits the time limit."
        elif len(trials) >= self.plan.spaces[name].size:
            note = f"{name} has no configuration left to try."
        if note and note not in self.state.notes:
            self.emit(events.Noted(text=note))

    def _choose(self, name: str, slots: int, left: float) -> Config | None:
        """A new configuration that can finish in time, preferably within one trial's share."""
        folds, limit = len(self.folds), self.state.time_limit or math.inf
        possible = (left - self.pace.loading(name)) / (1 + math.ceil((folds - 1) / slots))
        share = COSTLY_SHARE / (folds + 1) if self._is_costly(name) else TRIAL_SHARE / folds
        fair = min(possible, share * limit * min(slots, folds))
        if self._is_costly(name):  # its holdout takes as long again
            fair = min(fair, possible * 0.6)
        costly: list[tuple[float, Config]] = []
        # A cheap copy of a costly family's first trial would add nothing to it.
        is_whole = bool(self.families[name]) and self._is_costly(name)
        for candidate in self._candidates(name):
            params = candidate if is_whole else self._shortened(name, candidate, fair)
            if _key(name, candidate) in self.tried or _key(name, params) in self.tried:
                continue
            seconds = self.pace.expected(name, params)
            if is_whole and seconds < self._estimates[self.families[name][0].number] / 4:
                continue
            if seconds <= fair or (not self.families[name] and seconds <= possible / 2):
                return params
            costly.append((seconds, params))
        seconds, cheapest = min(costly, key=lambda pair: pair[0], default=(math.inf, None))
        # With no trial at all, an estimate is not reason enough to give up.
        last_resort = not self.state.trials and len(self.closed) == len(self.families) - 1
        return cheapest if seconds <= possible / 2 or last_resort else None

    def _candidates(self, name: str) -> Iterator[Config]:
        trials = self.families[name]
        yield from self.starts[name][len(trials) :]
        seed = (self.plan.setup.seed, len(self.state.trials))
        yield from self.searches[name].candidates(trials, seed)

    def _shortened(self, name: str, params: Config, seconds: float) -> Config:
        """With as much effort as one fit can make in `seconds`, where its space allows."""
        effort, whole = self.plan.family(name).traits.effort, self.pace.expected(name, params)
        if whole <= seconds or effort not in params:
            return params
        setup = self.pace.expected(name, params | {effort: 0})
        if whole == setup:
            return params
        lowered = int(params[effort]) * 0.95 * (seconds - setup) / (whole - setup)
        dimension = self.plan.spaces[name].dimensions[effort]
        within = [value for value in dimension.values if float(value) <= lowered]
        return params | {effort: within[-1] if within else dimension.nearest(lowered)}

    def _remember(self, trial: Trial) -> None:
        self.families[trial.model].append(trial)
        self.tried.add(_key(trial.model, trial.params))
        self._estimates[trial.number] = self.pace.estimated(trial.model, trial.params)

    def _cost(self, trial: Trial) -> float:
        """Seconds spent on a trial. With a trial count they are estimated, so that runs repeat."""
        fits = (BRIEF_SHARE, 1, len(self.folds))[trial.rung]
        if self.state.trial_limit:
            return self._estimates[trial.number] * fits
        if trial.state == "running":
            loading = self.pace.loading(trial.model) * (trial is self.families[trial.model][0])
            return self._estimates[trial.number] * fits + loading
        return trial.seconds + 1e-3


def _key(model: str, params: Config) -> tuple:
    return (model, *sorted(params.items()))
