"""Plans and results as text."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from tuner.family import BASELINES, NAIVE_BASELINES
from tuner.views.status import JobStatus

LEADERS, LEADING_BASELINES = 6, 3
WIDTH = 100


def table(rows: Sequence[Sequence[Any]]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)


def paragraphs(texts: Sequence[str], bullet: str = "- ") -> list[str]:
    indents = {"initial_indent": bullet, "subsequent_indent": " " * len(bullet)}
    wrapper = textwrap.TextWrapper(WIDTH, break_on_hyphens=False, break_long_words=False, **indents)  # type: ignore[arg-type]
    return [wrapper.fill(text) for text in texts]


def describe_check(found: Mapping[str, Any], *, folds: bool = True, ranges: bool = False) -> str:
    """Of `summary.check`. Notes come first, as they may say that the data were misread."""
    roles = ("time", "target", "id", "known", "past", "static")
    columns = "; ".join(f"{role} {', '.join(found[role][:8])}" for role in roles if found[role])
    count = sum(fold["name"] != "holdout" for fold in found["folds"])
    lines = paragraphs(found["notes"]) + [""] * bool(found["notes"])
    lines += [
        f"Read {found['series']:,} series, {found['observations']:,} values "
        f"({found['missing']:,} missing), mean {found['mean']:.6g}",
        f"From {found['start']} to {found['end']}, step {found['freq']}, season {found['season']}",
        f"Columns: {columns}",
        f"Scoring {found['metric']} {found['horizon']} steps ahead on {count} fold(s); "
        f"{found['resources']}",
        f"Models: {', '.join(found['spaces'])}",
    ]
    if folds:
        header = ["", "trains from", "to", "scores from", "to", "origins"]
        lines += ["", table([header, *(list(fold.values()) for fold in found["folds"])])]
    for family, space in found["spaces"].items() if ranges else ():
        lines += ["", f"{family}:", table([(name, _range(of)) for name, of in space.items()])]
    return "\n".join(lines)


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
        baselines = sorted((score, name) for name, score in status["baselines"].items())
        minor = set(BASELINES) - {*NAIVE_BASELINES, *weights}  # the user's own is not among them
        rows += [r for n, r in enumerate(baselines) if n < LEADING_BASELINES or r[1] not in minor]
        rows += [(best["score"], "ensemble")] * (best["model"] == "ensemble")
        body = [(name, score, weights.get(name)) for score, name in sorted(rows)]
        lines += ["", table([("model", f"{status['metric']} (folds)", "in best"), *body])]
    if holdout := status["holdout"]:
        scores = f"Holdout {status['metric']}: {holdout['score']:.5g}."
        lines += ["", *paragraphs([f"{scores} {holdout['verdict']}"], "")]
    failures = Counter(t["reason"] for t in status["trials"] if t["state"] == "failed")
    notes = [f"{count} trial(s) failed: {reason}" for reason, count in failures.most_common(3)]
    notes += status["notes"] + ([status["error"]] if status["error"] else [])
    return "\n".join(lines + paragraphs(notes))
