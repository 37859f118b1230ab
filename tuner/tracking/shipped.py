"""What a model is made of, as MLflow shows it on a job's run and on a registered version."""

import re
from collections.abc import Mapping

import yaml

from tuner.evaluation.results import HoldoutResult
from tuner.store.state import JobState, Trial

Weights = Mapping[int, float]  # by trial number
LONGEST_DESCRIPTION = 5000  # that every MLflow database holds


def members(state: JobState, weights: Weights) -> str:
    return ", ".join(f"{t.label} {weights[t.number]:.0%}" for t in _heaviest_first(state, weights))


def description(
    state: JobState, weights: Weights, holdout: HoldoutResult | None, opening: str = ""
) -> str:
    """Markdown: the verdict, then a list of the members."""
    verdict = holdout["verdict"] if holdout else "This model was not tested on a holdout."
    lines = [_as_text(f"{opening} {verdict}".strip()), ""]
    for trial in _heaviest_first(state, weights):
        settings = ", ".join(f"{name} {_short(value)}" for name, value in trial.params.items())
        ending = "" if trial.is_baseline else f"; {settings}"
        lines.append(f"- {_as_text(_caption(state, trial, weights) + ending)}")
    return "\n".join(lines)[:LONGEST_DESCRIPTION]


def as_space(state: JobState) -> str:
    """The shipped members or, until there are any, each family's best trial, for `--space`."""
    weights = state.current_result.weights if state.current_result else {}
    lines, pinned = ["# A space holds one trial of a family, so any others are comments."], set()
    for trial in _heaviest_first(state, weights) or state.ranked():
        is_first = not trial.is_baseline and trial.model not in pinned
        if weights or is_first:
            lines += ["", f"# {_caption(state, trial, weights)}"]
            block = yaml.safe_dump({trial.model: trial.params}, sort_keys=False).splitlines()
            lines += block if is_first else [f"# {line}" for line in block]
        if is_first:
            pinned.add(trial.model)
    return "\n".join([*lines, "" if pinned else "{}\n"])


def _caption(state: JobState, trial: Trial, weights: Weights) -> str:
    weight = f"weight {weights[trial.number]:.0%}, " if weights else ""
    score = (
        f"{state.plan.setup.metric} {_short(trial.score)}"
        if trial.score is not None
        else "not scored"
    )
    return f"{trial.label}: {weight}{score}"


def _heaviest_first(state: JobState, weights: Weights) -> list[Trial]:
    return [state.trial(number) for number in sorted(weights, key=lambda n: -weights[n])]


def _short(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _as_text(text: str) -> str:
    """Names and values come from users, and must not become links or images."""
    return re.sub(r"[<\[`*\\\n]", lambda found: f"&#{ord(found[0])};", text)
