"""Plans, progress and results as text. Users' names are printed, never read as markup."""

import textwrap
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from tuner import summary
from tuner.space import Dimension
from tuner.store.folder import JobFolder
from tuner.store.state import JobState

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


def describe_plan(plan: dict[str, Any], *, full: bool) -> str:
    data, spec, folds = plan["data"], plan["spec"], plan["fold_dates"]
    roles = ("time", "target", "id", "known", "past", "static")
    columns = "; ".join(f"{role} {', '.join(data[role][:8])}" for role in roles if data[role])
    lines = [
        f"Read {data['series']:,} series, {data['observations']:,} values "
        f"({data['missing']:,} missing), mean {data['mean']:.6g}",
        f"From {data['start']} to {data['end']}, step {data['freq']}, season {data['season']}",
        f"Columns: {columns}",
        f"Scoring {plan['setup']['metric']} {spec['horizon']} steps ahead on "
        f"{len(plan['validation']['folds'])} fold(s); {plan['resources']}",
    ]
    if full:
        header = ["", "trains from", "to", "scores from", "to", "origins"]
        lines += ["", table([header, *(list(fold.values()) for fold in folds)])]
        for family, space in plan["spaces"].items():
            ranges = [(name, Dimension(**d).as_yaml()) for name, d in space["dimensions"].items()]
            lines += ["", f"{family}:", table(ranges)]
        lines += [""] * bool(plan["notes"])
    return "\n".join(lines + _paragraphs(plan["notes"]))


def _counts(status: dict[str, Any]) -> str:
    states = Counter(trial["state"] for trial in status["trials"])
    parts = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
    return f"{states.total()} trials" + (f" ({parts})" if parts else "")


def describe_job(status: dict[str, Any]) -> str:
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


class Progress:
    """On standard error: a live leaderboard in a terminal, otherwise a line per trial."""

    def __init__(self, folder: JobFolder | None = None) -> None:
        self.folder = folder
        self.console = Console(stderr=True, force_jupyter=False)
        self.live = Live(
            console=self.console, transient=True, auto_refresh=False,
            redirect_stdout=False, redirect_stderr=False,
        )  # fmt: skip
        self.reported: set[int] | None = None
        self.shown_at = 0.0

    def follow(self, state: JobState) -> None:
        # Building a status takes longer as trials accumulate, and takes it from the workers.
        due = time.monotonic() > self.shown_at + len(state.trials) / 500
        if self.folder and (due or state.phase != "running"):
            self.show(summary.status(self.folder, state))
            self.shown_at = time.monotonic()

    def show(self, status: dict[str, Any]) -> None:
        if self.console.is_terminal:
            self.live.start()
            self.live.update(Text(describe_job(status)), refresh=True)
            return
        ended = [trial for trial in status["trials"] if trial["state"] != "running"]
        if self.reported is None:  # a resumed job does not repeat its past
            self.reported = {trial["number"] for trial in ended}
        for trial in ended:
            if trial["number"] not in self.reported:
                self.reported.add(trial["number"])
                detail = trial["reason"] or f"{status['metric']} {trial['score']:.5g}"
                name = f"{trial['model']}-{trial['number']}"
                line = f"{status['elapsed']:5.0f} s  {name} {trial['state']}: {detail}"
                self.console.out(line, highlight=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.live.stop()
