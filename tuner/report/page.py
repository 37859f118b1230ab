"""Puts a job's report together as one HTML file that loads nothing else."""

import base64
import hashlib

from tuner.data import Dataset
from tuner.report import search
from tuner.report.file import DOCTYPE, first_line, path_of
from tuner.report.findings import Findings
from tuner.report.outlook import Outlook, awaits_model, lacks_future
from tuner.report.templating import TEMPLATES, environment
from tuner.store.folder import JobFolder
from tuner.store.state import JobState
from tuner.system.files import replacing
from tuner.views import summary

SERIES_BYTES = 1_000_000  # of the outlook's charts and tables


def write_report(
    folder: JobFolder, state: JobState, dataset: Dataset, outlook: Outlook | None = None
) -> None:
    """`outlook` stands in for that of a job that stored none."""
    outlook = outlook or Outlook.stored(folder, state, dataset)
    script = (TEMPLATES / "find.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = environment().get_template("report.html")
    page = template.render(
        job=summary.status(folder, state),
        plan=state.plan,
        outlook=outlook,
        series=_series(outlook) if outlook else [],
        needs_future=not outlook and lacks_future(dataset),
        findings=Findings(folder, state, dataset),
        leaderboard=search.leaderboard(state),
        colours=search.colours(state),
        progress=search.progress_chart(state),
        studies=search.studies(state),
        folds=search.folds(state, dataset.panel.length),
        failures=search.failures(state),
        versions=state.versions,
        script=script,
        script_digest=f"sha256-{digest}",
    )
    # The driver runs no model, so it leaves such a report for `tuner report` to complete.
    is_whole = outlook or not awaits_model(folder, state, dataset)
    opening = first_line(folder, state) if is_whole else f"{DOCTYPE}\n"
    with replacing(path_of(folder)) as draft:
        draft.write_text(opening + page, "utf-8", errors="replace")


def _series(outlook: Outlook) -> list[str]:
    """The largest series, as many as fit."""
    draw = vars(environment().get_template("charts.html").module)["series"]
    drawn: list[str] = []
    size = 0
    for card in outlook.cards(outlook.by_size):
        drawn.append(draw(card, is_open=not drawn))
        if (size := size + len(drawn[-1])) > SERIES_BYTES:
            break
    return drawn
