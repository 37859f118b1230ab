"""Shows a job while it runs. Users' names are printed, never read as markup."""

import time
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from tuner.store.folder import JobFolder
from tuner.store.state import JobState
from tuner.views import summary
from tuner.views.status import JobStatus
from tuner.views.terminal import describe_job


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

    def show(self, status: JobStatus) -> None:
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
