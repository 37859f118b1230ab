"""What each input is worth to a job's model, on data that the model was not fitted on."""

import json
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from typing_extensions import TypedDict

from tuner.analysis.backtests import problem_of
from tuner.analysis.probing import Input, inputs_of, settings, with_known
from tuner.data import Dataset, Schema
from tuner.data.covariates import slices
from tuner.errors import ConflictError
from tuner.evaluation.backtest import HOLDOUT
from tuner.evaluation.metrics import Truth
from tuner.execution.local import fit_members
from tuner.export.format import read_manifest
from tuner.export.pretrained import use_kept
from tuner.forecast.fitted import Fitted
from tuner.panel import Panel
from tuner.store.folder import JobFolder
from tuner.store.state import JobState
from tuner.system.files import replacing

DEFAULT_SECONDS = 60.0
FITTING_SHARE = 0.6  # of the time
FEWEST_FORECASTS, ENOUGH_FORECASTS, MOST_FORECASTS = 2, 32, 2000
TIMED_SECONDS = 0.25  # a pass that takes this long shows the pace
ROUNDS = 5  # of scrambling each input
CURVE_ORIGINS = 4
CAVEAT = (
    "This is association, not cause: it shows what the model relies on, not what would happen if "
    "you changed an input. Inputs that move together share their worth."
)


class Importance(TypedDict):
    input: str
    role: str
    loss_increase: float  # in the job's metric, when the input is scrambled
    share: float  # of the score


class Response(TypedDict):
    input: str
    values: list[float | str]
    forecast: list[float]  # the mean over series and steps, at each value


class Explanation(TypedDict):
    metric: str
    part: str
    score: float
    importance: list[Importance]  # largest first
    responses: list[Response]
    notes: list[str]


def explanation_file(folder: JobFolder) -> Path:
    return folder.path / "explanation.json"


def stored_explanation(
    folder: JobFolder, state: JobState, seconds: float = 0
) -> Explanation | None:
    """That of the job's present model, if one was made with at least this much time."""
    if not (state.current_result and explanation_file(folder).exists()):
        return None
    stored = json.loads(explanation_file(folder).read_bytes())
    is_usable = stored["chosen"] == state.current_result.time and stored["seconds"] >= seconds
    return stored["explanation"] if is_usable else None


def explain(folder: JobFolder, seconds: float | None = None) -> Explanation:
    """Fits the model's members before the holdout, in this process, within about `seconds`."""
    state, seconds = folder.state(), seconds or DEFAULT_SECONDS
    if not (chosen := state.current_result):
        raise ConflictError(f"job {folder.name} has not chosen its model yet; resume it first")
    if stored := stored_explanation(folder, state, seconds):
        return stored
    explanation = _explained(folder, state, seconds)
    with replacing(explanation_file(folder)) as draft:
        kept = {"chosen": chosen.time, "seconds": seconds, "explanation": explanation}
        draft.write_text(json.dumps(kept))
    return explanation


@dataclass(frozen=True)
class _Probe:
    """Some of the scored forecasts, with a panel of only their series."""

    fitted: Fitted
    panel: Panel
    truth: Truth

    def sample(self, size: int) -> "_Probe":
        chosen = np.sort(np.random.default_rng(0).permutation(len(self.truth.y))[:size])
        series, rows = np.unique(self.truth.rows[chosen], return_inverse=True)
        truth = replace(self.truth.only(chosen), rows=rows)
        return _Probe(self.fitted, self.panel.only(series), truth)

    def loss(self, panel: Panel) -> float:
        forecast = self.fitted.forecast(panel, self.truth.rows, self.truth.origins)
        return self.truth.score(self.fitted.recipe.setup.metric, forecast)


def _explained(folder: JobFolder, state: JobState, seconds: float) -> Explanation:
    deadline, validation, notes = time.monotonic() + seconds, state.plan.validation, [CAVEAT]
    use_kept(folder.model(), folder.workspace.path)
    dataset, recipe = Dataset.load(folder.data), read_manifest(folder.model()).recipe
    fold = validation.holdout or validation.folds[-1]
    fits = fit_members(
        recipe, dataset.panel, replace(fold, count=0), seconds=FITTING_SHARE * seconds
    )
    members = zip(fits, recipe.members, strict=True)
    if any(fit.trained < member.params.get("steps", 0) for fit, member in members):
        notes.append("Time ran out before the model was fully trained; raise --time-limit.")
    data = problem_of(dataset, state).at(fold)
    fitted = Fitted.of(recipe, [fit.weights or {} for fit in fits], data.training)
    inputs = inputs_of(dataset.schema, dataset.panel)
    passes = 1 + 2 * len(inputs) + 7 * len(dataset.schema.known)
    whole, enough = (
        _Probe(fitted, dataset.panel, data.truth),
        min(ENOUGH_FORECASTS, len(data.truth.y)),
    )
    probe = _affordable(whole, passes, deadline)
    if len(probe.truth.y) < enough and (quick := _without_pretrained(fitted)):
        probe = _affordable(replace(whole, fitted=quick), passes, deadline)
        notes.append(
            "The pretrained members are too slow for this time limit, so this explains the rest of "
            "the model. Raise --time-limit to include them."
        )
    if len(probe.truth.y) < enough:
        notes.append(f"It rests on only {len(probe.truth.y)} forecasts; raise --time-limit.")

    responses = _responses(probe, dataset.schema, fold.cutoff)
    score = probe.loss(probe.panel)
    importance = _importance(probe, inputs, score, deadline)
    if not importance:
        notes.append(
            "The job has no covariates, calendar or holidays: the model sees only history."
        )
    elif not any(found["loss_increase"] for found in importance):
        notes.append("The best model reads none of these inputs: it goes by each series' history.")
    return {
        "metric": recipe.setup.metric,
        "part": HOLDOUT if validation.holdout else f"fold {len(validation.folds)}",
        "score": score,
        "importance": importance,
        "responses": responses,
        "notes": notes,
    }


def _affordable(probe: _Probe, passes: int, deadline: float) -> _Probe:
    """As many forecasts as can be made `passes` times in the time that is left."""
    few = probe.sample(FEWEST_FORECASTS)
    few.loss(few.panel)  # this pays for loading
    for size in (FEWEST_FORECASTS, ENOUGH_FORECASTS):
        few, before = probe.sample(size), time.monotonic()
        few.loss(few.panel)
        if (taken := time.monotonic() - before) > TIMED_SECONDS:
            break
    affordable = len(few.truth.y) * (deadline - time.monotonic()) / (passes * taken)
    return probe.sample(int(np.clip(affordable, FEWEST_FORECASTS, MOST_FORECASTS)))


def _without_pretrained(fitted: Fitted) -> Fitted | None:
    """None if that leaves all of it, or nothing."""
    members = fitted.recipe.members
    kept = [n for n, member in enumerate(members) if not member.family.traits.pretrained]
    if not 0 < len(kept) < len(members):
        return None
    total = sum(members[n].weight for n in kept)
    rest = [replace(members[n], weight=members[n].weight / total) for n in kept]
    weights = [fitted.weights[n] for n in kept]
    return Fitted(replace(fitted.recipe, members=rest), weights, fitted.seen)


def _importance(
    probe: _Probe, inputs: list[Input], score: float, deadline: float
) -> list[Importance]:
    random, rounds, took = np.random.default_rng(0), list[list[float]](), 0.0
    while not rounds or (len(rounds) < ROUNDS and time.monotonic() + took < deadline):
        before = time.monotonic()
        rounds.append([probe.loss(one.scrambled(probe.panel, random)) - score for one in inputs])
        took = time.monotonic() - before
    found = [
        Importance(input=one.name, role=one.role, loss_increase=more, share=more / (score or 1))
        for one, more in zip(inputs, np.mean(rounds, axis=0).tolist(), strict=True)
    ]
    return sorted(found, key=lambda importance: -importance["loss_increase"])


def _responses(probe: _Probe, schema: Schema, cutoff: int) -> list[Response]:
    """One forecast's horizon is the next one's history, so each has its own copy of its series."""
    truth = probe.truth
    most = min(CURVE_ORIGINS * len(probe.panel.y), len(truth.y))
    chosen = np.linspace(0, len(truth.y) - 1, most).astype(int)
    panel, origins = probe.panel.only(truth.rows[chosen]), truth.origins[chosen]
    responses = []
    for covariate, columns in slices(schema.known):
        response = Response(input=covariate.name, values=[], forecast=[])
        for name, features in settings(covariate, panel.known[:, :cutoff, columns]):
            changed = with_known(panel, columns, features, origins)
            forecast = probe.fitted.forecast(changed, np.arange(most), origins)
            response["values"].append(name)
            response["forecast"].append(float(forecast[..., 0][truth.seen[chosen]].mean()))
        responses.append(response)
    return responses
