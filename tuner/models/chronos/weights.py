"""Finds, fetches and checks the published weights. Only `download` calls another host."""

import hashlib
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from tuner.errors import InputError, TunerError
from tuner.system.files import link_or_copy, replacing

REPOSITORY, REVISION = "amazon/chronos-2", "915ec4364a8c2ad819c5cbfaf17fb092943969b0"
CONFIG, TENSORS = "config.json", "model.safetensors"
DIGESTS = {  # SHA-256
    CONFIG: "ef1143bfdc9c0376d9a056eefca46cb4b1ec3d0ffacd541ff56feb40fb708031",
    TENSORS: "ddcda3c7508bf2528087723e98a20707cc04b7f370ae275a9fd88078ddba4f42",
}
FOLDER_VARIABLE = "TUNER_CHRONOS_WEIGHTS"
BY_HAND = f"copy {CONFIG} and {TENSORS} into a folder and run `tuner download --from FOLDER`"
NOTICE = f"""\
Chronos-2, copyright Amazon.com, Inc. or its affiliates.
These are unchanged files of the Hugging Face repository {REPOSITORY},
under the Apache License 2.0, which is in LICENSE.txt.
"""


@dataclass(frozen=True)
class Weights:
    name: str = "chronos-2"
    _used: list[Path] = field(default_factory=list)  # the latest first

    def find(self) -> Path | None:
        # A folder that was used may have gone since, as the draft of an export does.
        if used := next(filter(_holds_files, self._used), None):
            return used  # with no need for huggingface_hub, which an export does not pin
        named = _named_folder()
        return next(filter(_holds_files, [named] if named else _snapshots()), None)

    def fetch(self) -> Path:
        return self.find() or download()

    def use(self, folder: Path) -> None:
        folder = folder.absolute()
        self._used[:] = [folder, *(other for other in self._used if other != folder)]

    def place(self, source: Path, target: Path, *, link: bool) -> None:
        _check(source, remedy_for(source))
        target.mkdir()
        for name in DIGESTS:
            (link_or_copy if link else shutil.copyfile)((source / name).resolve(), target / name)
        shutil.copyfile(Path(__file__).with_name("LICENSE.txt"), target / "LICENSE.txt")
        (target / "NOTICE.txt").write_text(NOTICE)


WEIGHTS = Weights()


def download(source: Path | None = None) -> Path:
    """Have checked files where `find` looks: from `source`, or else from Hugging Face."""
    named = _named_folder()
    if source:
        _check(source, f"name a folder that holds {CONFIG} and {TENSORS} of {REPOSITORY}")
        folder = named or _snapshots()[0]
        for name in _faulty(folder):
            with replacing(folder / name) as draft:
                shutil.copyfile(source / name, draft)
        return folder
    if named:
        _check(named, remedy_for(named))
        return named
    return _from_the_hub()


def remedy_for(folder: Path) -> str:
    """What to do about missing or damaged files in a folder that `find` may give."""
    if folder == _named_folder():
        return f"set {FOLDER_VARIABLE} to another folder, or unset it and run `tuner download`"
    if folder in _snapshots():
        return "run `tuner download`"
    return f"delete {folder} and run `tuner download`"


def _check(folder: Path, remedy: str) -> None:
    if faulty := _faulty(folder):
        file = folder / faulty[0]
        fault = "is damaged, or is not Chronos-2's" if file.exists() else "is missing"
        raise InputError(f"{file} {fault}; {remedy}")


def _from_the_hub() -> Path:
    from huggingface_hub import hf_hub_download

    folder = _snapshots()[0]
    for name in _faulty(folder):
        _discard(folder / name)  # or the hub's client would take it for the real one
        try:
            hf_hub_download(REPOSITORY, name, revision=REVISION, cache_dir=_cache())
        except Exception as error:  # its kinds differ between versions of the client
            reason = str(error.__cause__ or error).strip().partition("\n")[0].partition(". ")[0]
            raise TunerError(
                f"could not download {name} of {REPOSITORY} from Hugging Face ({reason:.200}); "
                f"try again, or {BY_HAND}"
            ) from error
        if _digest(folder / name) != DIGESTS[name]:
            _discard(folder / name)
            raise TunerError(f"the {name} that arrived is not Chronos-2's; try again, or {BY_HAND}")
    return folder


def _discard(file: Path) -> None:
    """A file of the cache is a link to its content."""
    file.resolve().unlink(missing_ok=True)
    file.unlink(missing_ok=True)


def _faulty(folder: Path) -> list[str]:
    return [name for name, digest in DIGESTS.items() if _digest(folder / name) != digest]


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _holds_files(folder: Path) -> bool:
    return all((folder / name).is_file() for name in DIGESTS)


def _named_folder() -> Path | None:
    named = os.environ.get(FOLDER_VARIABLE)
    return Path(named).expanduser().absolute() if named else None


def _snapshots() -> list[Path]:
    """Our revision's folder, then those of other revisions that hold the very same files."""
    root = _cache() / f"models--{REPOSITORY.replace('/', '--')}" / "snapshots"
    others = (f.parent for f in root.glob(f"*/{TENSORS}") if f.resolve().name == DIGESTS[TENSORS])
    return [root / REVISION, *sorted(others)]


def _cache() -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE)
