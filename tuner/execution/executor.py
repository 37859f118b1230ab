"""What the driver needs from whatever runs its work. Ray is the only real one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from tuner.execution.worker import Outcome, Piece
from tuner.panel import Arrays

POLL_SECONDS = 0.2


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many pieces can run at once."""

    @property
    def flying(self) -> list[Piece]: ...

    def free(self, model: str) -> bool: ...

    def submit(self, piece: Piece, checkpoint: Arrays | None, timeout: float) -> None: ...

    def wait(self, seconds: float) -> list[tuple[Piece, Outcome]]: ...


class StoppedError(Exception):
    """The user asked the job to stop."""


@dataclass(frozen=True)
class Control:
    """The driver's view of the outside: the time that is left, and whether to stop."""

    left: Callable[[], float]
    stop_requested: Callable[[], bool]

    def wait(self, executor: Executor) -> list[tuple[Piece, Outcome]]:
        if self.stop_requested():
            raise StoppedError
        return executor.wait(POLL_SECONDS)
