"""Runs the copies of a user's modules that an export carries, apart from any other version."""

import importlib.util
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from tuner.errors import InputError
from tuner.family import SOURCE_MODULE, Family, FamilyModule
from tuner.forecast.recipe import Recipe

_swapping = threading.RLock()


def import_from(code: Path, recipe: Recipe) -> Recipe:
    """The recipe, with custom families that run the code they were fitted with."""
    own = {member.family for member in recipe.members if not member.family.is_built_in}
    carried = [path for path in code.glob("*") if own and path.stem not in ("tuner", "__pycache__")]
    # An installed twin is better than the copy, as it has its data files and compiled parts too.
    if differing := {path.stem for path in carried if not _is_installed(path)}:
        modules = _Modules(code.resolve(), differing)
        apart = {f: _CarriedFamily(f.name, f.module, f.source, modules=modules) for f in own}
        members = [replace(m, family=apart.get(m.family, m.family)) for m in recipe.members]
        recipe = replace(recipe, members=members)
    try:
        for member in recipe.members:
            if not member.family.is_built_in:
                member.family.load()
    except ImportError as error:
        raise InputError(f"{error}: install {code.parent / 'requirements.txt'}") from None
    return recipe


def _is_installed(copy: Path) -> bool:
    """Whether importing that name gives the same source."""
    if not (found := importlib.util.find_spec(copy.stem)):
        return False
    folder = Path(next(iter(found.submodule_search_locations or [str(found.origin)]))).parent
    files = copy.rglob("*.py") if copy.is_dir() else [copy]
    twins = ((file, folder / file.relative_to(copy.parent)) for file in files)
    # Another export's copy may be replaced while this process runs, so it never counts.
    return not (folder.parent / "tuner.json").exists() and all(
        twin.is_file() and twin.read_bytes() == file.read_bytes() for file, twin in twins
    )


@dataclass(frozen=True, eq=False)
class _Modules:
    """Python has one table of modules, so these take their namesakes' place only while they run."""

    folder: Path
    names: set[str]
    loaded: dict[str, ModuleType] = field(default_factory=dict)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        with _swapping:
            others = self._take_out()
            sys.modules.update(self.loaded)
            sys.path.insert(0, str(self.folder))
            writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
            try:
                yield
            finally:
                sys.dont_write_bytecode = writes
                sys.path.remove(str(self.folder))
                self.loaded.update(self._take_out())
                sys.modules.update(others)

    def _take_out(self) -> dict[str, ModuleType]:
        ours = [
            name
            for name in list(sys.modules)
            if name.partition(".")[0] in self.names or name.startswith(SOURCE_MODULE)
        ]
        return {name: sys.modules.pop(name) for name in ours}


@dataclass(frozen=True)
class _Apart:
    """A family's module, trainer or forecaster, which may import more whenever it is called."""

    inner: Any
    modules: _Modules

    def __getattr__(self, name: str) -> Any:
        with self.modules.in_place():
            value = getattr(self.inner, name)

        def call(*arguments: Any) -> Any:
            with self.modules.in_place():
                result = value(*arguments)
            return _Apart(result, self.modules) if name in ("trainer", "forecaster") else result

        return call if callable(value) else value


@dataclass(frozen=True)
class _CarriedFamily(Family):
    modules: _Modules = field(kw_only=True)

    def load(self) -> FamilyModule:
        with self.modules.in_place():
            return cast(FamilyModule, _Apart(super().load(), self.modules))

    def text(self) -> str:
        with self.modules.in_place():
            return super().text()
