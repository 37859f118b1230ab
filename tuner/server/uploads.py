"""Uploaded files, named by their content. A job copies its data, so uploads may expire."""

import hashlib
import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from tuner.errors import InputError
from tuner.server.schemas import Upload

KEEP_SECONDS = 7 * 86400  # since the last use


@dataclass(frozen=True)
class Uploads:
    folder: Path

    def add(self, content: BinaryIO, filename: str) -> Upload:
        """Only the suffix of the sender's file name is kept: it tells the reader the format."""
        found = re.search(r"\.[a-z0-9]{1,10}\Z", filename.lower())
        suffix = found[0] if found else ""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._expire()
        with tempfile.TemporaryDirectory(prefix=".new-", dir=self.folder) as scratch:
            draft = Path(scratch, f"data{suffix}")
            with draft.open("wb") as file:
                shutil.copyfileobj(content, file)
            if not (size := draft.stat().st_size):
                raise InputError("file is empty")
            with draft.open("rb") as file:
                os.fsync(file.fileno())
                digest = hashlib.file_digest(file, lambda: hashlib.sha256(f"{suffix}/".encode()))
            home = self.folder / digest.hexdigest()[:32]
            home.mkdir(exist_ok=True)
            draft.replace(home / draft.name)
        return Upload(id=home.name, bytes=size)

    def use(self, upload: str, field: str) -> Path:
        """The file behind the id that a request gave in `field`."""
        path = next((self.folder / upload).glob("data*"), None)
        if path is None:
            raise InputError(f"{field}: there is no upload {upload}; POST the file to /datasets")
        os.utime(path.parent)
        return path

    def delete(self, upload: str) -> None:
        shutil.rmtree(self.folder / upload, ignore_errors=True)

    def _expire(self) -> None:
        for home in self.folder.iterdir():
            with suppress(FileNotFoundError):  # another request got there first
                if home.stat().st_mtime < time.time() - KEEP_SECONDS:
                    self.delete(home.name)
