"""Plans and results as text."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

from tuner.planning.plan import Plan
from tuner.views import summary
from tuner.views.status import JobStatus

LEADERS = 6
WIDTH = 100


def table(rows: Sequence[Sequence[Any]]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)


def _paragraphs(texts: Sequence[str], bullet: str = "- ") -> list[str]:
    indents = {"initial_indent": bullet, "subsequent_indent": " " * len(bullet)}
    wrapper = textwrap.TextWrapper(WIDTH, break_on_hyphens=False, break_long_words=False, **indents)  # type: ignore[arg-type]
    return [wrapper.fill(text) for text in texts]


def describe_plan(plan: Plan, *, full: bool) -> str:
    data, spec, folds = summary.check(plan), plan.spec, plan.fold_dates
    roles = ("time", "target", "id", "known", "past", "static")
    columns = "; ".join(f"{role} {', '.join(data[role][:8])}" for role in roles if data[role])
    lines = [
        f"Read {data['series']:,} series, {data['observations']:,} values "
        f"({data['missing']:,} missing), mean {data['mean']:.6g}",
        f"From {data['start']} to {data['end']}, step {data['freq']}, season {data['season']}",
        f"Columns: {columns}",
        f"Scoring {plan.setup.metric} {spec.horizon} steps ahead on "
        f"{len(plan.validation.folds)} fold(s); {plan.resources}",
    ]
    if full:
        header = ["", "trains from", "to", "scores from", "to", "origins"]
        lines += ["", table([header, *(list(fold.values()) for fold in folds)])]
        for family, space in data["spaces"].items():
            ranges = [(name, _range(values)) for name, values in space.items()]
            lines += ["", f"{family}:", table(ranges)]
        lines += [""] * bool(plan.notes)
    return "\n".join(lines + _paragraphs(plan.notes))


def _range(values: Any) -> str:
    if isinstance(values, dict):
        return f"{values['min']} to {values['max']}" + ", log scale" * values.get("log", False)
    return ", ".join(map(str, values)) if isinstance(values, list) else str(values)


def _counts(status: JobStatus) -> str:
    states = Counter(trial["state"] for trial in status["trials"])
    parts = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
    return f"{states.total()} trials" + (f" ({parts})" if parts else "")


def describe_job(status: JobStatus) -> str:
    """A short leaderboard, the verdict, and anything to know."""
    lines = [
        f"Job {status['name']}: {status['state']}, {status['elapsed']:.0f} s, {_counts(status)}"
    ]
    if best := status["best"]:
        weights = {member["name"]: f"{member['weight']:.0%}" for member in best["members"]}
        complete = [trial for trial in status["trials"] if trial["state"] == "complete"]
        ranked = sorted(
            (trial["score"], f"{trial['model']}-{trial['number']}") for trial in complete
        )
        firsts = {name.rpartition("-")[0]: name for _, name in reversed(ranked)}.values()
        rows = [r for n, r in enumerate(ranked) if n < LEADERS or r[1] in (*weights, *firsts)]
        rows += [(score, name) for name, score in status["baselines"].items()]
        rows += [(best["score"], "ensemble")] * (best["model"] == "ensemble")
        body = [(name, score, weights.get(name)) for score, name in sorted(rows)]
        lines += ["", table([("model", f"{status['metric']} (folds)", "in best"), *body])]
    if holdout := status["holdout"]:
        scores = f"Holdout {status['metric']}: {holdout['score']:.5g}."
        lines += ["", *_paragraphs([f"{scores} {holdout['verdict']}"], "")]
    failures = Counter(t["reason"] for t in status["trials"] if t["state"] == "failed")
    notes = [f"{count} trial(s) failed: {reason}" for reason, count in failures.most_common(3)]
    notes += status["notes"] + ([status["error"]] if status["error"] else [])
    return "\n".join(lines + _paragraphs(notes))
