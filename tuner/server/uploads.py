"""Uploaded files, named by their content. A job copies its data, so uploads may expire."""

import hashlib
import io
import lzma
import os
import re
import shutil
import tempfile
import time
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from tuner.data import limits
from tuner.data.formats.files import BROKEN_FILE
from tuner.data.formats.output import PARQUET_SUFFIXES
from tuner.errors import InputError
from tuner.server.example import example_csv
from tuner.server.schemas import EXAMPLE, Upload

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
            if suffix not in PARQUET_SUFFIXES:
                limits.enforce_bytes(_unpacked_size(draft), Path(filename))
            with draft.open("rb") as file:
                os.fsync(file.fileno())
                digest = hashlib.file_digest(file, lambda: hashlib.sha256(f"{suffix}/".encode()))
            home = self.folder / digest.hexdigest()[:32]
            home.mkdir(exist_ok=True)
            draft.replace(home / draft.name)
        return Upload(id=home.name, bytes=size)

    def use(self, upload: str, field: str) -> Path:
        """The file behind the id that a request gave in `field`."""
        if upload == EXAMPLE:
            upload = self.add(io.BytesIO(example_csv()), "example.csv").id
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


def _unpacked_size(path: Path) -> int:
    """Counted until it passes the limit. The reader says what is wrong with a broken file."""
    size = 0
    with suppress(*BROKEN_FILE):
        if zipfile.is_zipfile(path):  # as most workbooks are
            with zipfile.ZipFile(path) as archive:
                return sum(member.file_size for member in archive.infolist())
        with lzma.open(path) if path.suffix == ".xz" else pa.input_stream(path) as stream:
            while size <= limits.MAX_TEXT_BYTES and (block := stream.read(2**22)):
                size += len(block)
    return size
