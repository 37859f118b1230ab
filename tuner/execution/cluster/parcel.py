"""Carries a folder through Ray's object store to nodes that share no disk with the driver."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ray
from filelock import FileLock

import tuner
from tuner.system.files import replacing

CHUNK_BYTES = 32 * 2**20  # the smallest object store holds 75 MiB


@dataclass(frozen=True)
class Parcel:
    key: str  # changes with the files
    chunks: dict[str, list[ray.ObjectRef]]  # by path within the folder

    def unpack(self) -> Path:
        """The folder on this node. Only the first worker to ask fetches it."""
        # Beside the code that Ray shipped, so that Ray deletes the two together.
        folder = Path(tuner.__file__).parents[1] / f"parcel-{self.key}"
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                with replacing(folder) as draft:
                    for name, chunks in self.chunks.items():
                        (draft / name).parent.mkdir(parents=True, exist_ok=True)
                        with (draft / name).open("wb") as file:
                            file.writelines(map(ray.get, chunks))
        return folder


def pack(folder: Path) -> Parcel:
    key, chunks = hashlib.sha256(), {}
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        key.update(f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}".encode())
        with path.open("rb") as file:
            pieces = iter(partial(file.read, CHUNK_BYTES), b"")
            chunks[str(path.relative_to(folder))] = [ray.put(piece) for piece in pieces]
    return Parcel(key.hexdigest()[:16], chunks)
