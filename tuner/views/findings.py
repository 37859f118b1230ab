"""Scores, comparisons and explanations as text."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tuner.views.terminal import paragraphs, table

if TYPE_CHECKING:
    from tuner.analysis.comparing import Comparison
    from tuner.analysis.explaining import Explanation
    from tuner.export.scoring import Score

MOST_STEPS, MOST_SERIES = 14, 10


def describe_score(score: "Score") -> str:
    shown = ["points", *dict.fromkeys([score["metric"], "mae"]), "bias", "coverage"]
    steps, series = score["by_step"], score["by_series"]
    overall = {"": "all", "points": score["points"], **score["metrics"]}
    lines = [*paragraphs([score["verdict"]], ""), "", _rows([overall], ["", *shown])]
    lines += ["", _rows(steps[:: -(-len(steps) // MOST_STEPS)], ["step", *shown])]
    if len(series) > 1:
        lines += ["", f"The worst of {len(series):,} series:"]
        lines += [_rows(series[:MOST_SERIES], ["series", *shown])]
    return _with_notes(lines, ["A bias above zero means forecasts were too high.", *score["notes"]])


def describe_comparison(comparison: "Comparison") -> str:
    named = zip(comparison["jobs"], comparison["metrics"], strict=True)
    shown = ["job", *dict.fromkeys([comparison["metric"], "mae", "wql"]), "bias", "coverage"]
    lines = [f"On the {comparison['points']:,} holdout points that both forecast:", ""]
    lines += [_rows([{"job": job, **metrics} for job, metrics in named], shown), ""]
    return _with_notes(lines + paragraphs([comparison["verdict"]], ""), comparison["notes"])


def describe_explanation(explanation: "Explanation") -> str:
    metric = explanation["metric"]
    lines = [f"Out of sample ({explanation['part']}), {metric} is {explanation['score']:.5g}."]
    if rows := [
        (one["input"], one["role"], one["loss_increase"], f"{one['share']:+.1%}")
        for one in explanation["importance"]
    ]:
        lines += ["", table([("input", "role", f"{metric} added without it", ""), *rows])]
    for response in explanation["responses"]:
        curve = zip(response["values"], response["forecast"], strict=True)
        lines += ["", table([(response["input"], "mean forecast"), *curve])]
    return _with_notes(lines, explanation["notes"])


def _rows(rows: Sequence[Mapping[str, Any]], columns: list[str]) -> str:
    columns = [column for column in columns if column in rows[0]]
    shares = ("bias", "coverage")
    cells = [[f"{row[c]:.1%}" if c in shares else row[c] for c in columns] for row in rows]
    return table([columns, *cells])


def _with_notes(lines: list[str], notes: list[str]) -> str:
    return "\n".join(lines + [""] * bool(notes) + paragraphs(notes))
