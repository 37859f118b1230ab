"""The service's two files in a job's folder. They move and vanish with the job."""

from contextlib import suppress
from typing import ClassVar, Self

from pydantic import BaseModel

from tuner.store.folder import JobFolder, Workspace
from tuner.system.files import replacing


class Mark(BaseModel, frozen=True):
    FILE: ClassVar[str]

    @classmethod
    def read(cls, folder: JobFolder) -> Self | None:
        with suppress(FileNotFoundError):
            return cls.model_validate_json((folder.path / cls.FILE).read_bytes())
        return None

    @classmethod
    def in_workspace(cls, workspace: Workspace) -> dict[JobFolder, Self]:
        folders = (JobFolder(path.parent) for path in workspace.jobs.glob(f"[!.]*/{cls.FILE}"))
        return {folder: mark for folder in folders if (mark := cls.read(folder))}

    @classmethod
    def remove(cls, folder: JobFolder) -> None:
        (folder.path / cls.FILE).unlink(missing_ok=True)

    def write(self, folder: JobFolder) -> None:
        with replacing(folder.path / self.FILE) as draft:
            draft.write_text(self.model_dump_json())


class Ticket(Mark, frozen=True):
    """A place in the queue, held until the job ends. Jobs of the command line have none."""

    FILE: ClassVar[str] = "ticket.json"
    issued: float
    fruitless_starts: int = 0  # since a trial last ended
    trials_ended: int = 0


class Receipt(Mark, frozen=True):
    """Digests of the request that made a job, by which a retry is recognised."""

    FILE: ClassVar[str] = "receipt.json"
    request: str
    key: str | None
