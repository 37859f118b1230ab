"""What an export needs in order to run: the packages that it pins, and the code that it carries."""

import ast
import importlib.util
import json
import shutil
import sys
from collections.abc import Collection, Iterator
from importlib.metadata import distribution, packages_distributions, version
from pathlib import Path

import tuner
from tuner.family import BUILT_IN_MODELS, Family

# The skinny build of MLflow loads and serves models, at a fraction of the size.
ALWAYS = (
    "mlflow-skinny",
    "narwhals",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "charset-normalizer",
    "python-calamine",
    "typing-extensions",
)


def gather(families: Collection[Family], code: Path, *, has_holidays: bool = False) -> list[str]:
    """Copy our package and the user's own modules into `code`; return the exact requirements."""
    package = Path(tuner.__file__).parent
    _copy(package, code, (".py", ".yaml", ".html", ".txt"))
    # Once loaded, this copy is the process's `tuner`, so it is whole. A wheel has these inside.
    if not (package / "search_spaces").is_dir():
        _copy(package.parent / "search_spaces", code / "tuner", (".yaml",))
    needed = {*ALWAYS, *(name for family in families for name in family.traits.forecasts_with)}
    if has_holidays:
        needed.add("holidays")
    if own := [family for family in families if not family.is_built_in]:
        needed |= _carry(own, code)
    # No index offers a local build such as 2.13.0+cpu, and the plain version accepts it.
    return sorted({f"{name.lower()}=={version(name).partition('+')[0]}" for name in needed})


def _carry(families: list[Family], code: Path) -> set[str]:
    """Follow the imports of custom families. Returns the distributions that they end in.

    A family's own package, and whatever was installed from a folder or a repository, is copied
    and not named: on an index, that name may be a stranger's.
    """
    owners, needed, seen = packages_distributions(), set[str](), {"tuner"}
    own = {family.module.partition(".")[0] for family in families if family.module}
    waiting = [*own, *(name for family in families for name in _imports(family.source or ""))]
    while waiting:
        imported = waiting.pop()
        needed.update(_brought_by(imported))
        name = imported.partition(".")[0]
        if name in seen or name in sys.stdlib_module_names:
            continue
        seen.add(name)
        published = [owner for owner in owners.get(name, ()) if _is_published(owner)]
        if published and name not in own:
            needed.update(published)
        elif found := importlib.util.find_spec(name):
            for location in found.submodule_search_locations or [str(found.origin)]:
                for file in _copy(Path(location), code, (".py",)):
                    waiting += _imports(file.read_bytes())
    return needed


def _brought_by(imported: str) -> tuple[str, ...]:
    """What a forecast needs if it is built on one of our families. The helpers need only NumPy."""
    part = imported.removeprefix("tuner.models.").partition(".")[0]
    if not imported.startswith("tuner.models.") or part not in (*BUILT_IN_MODELS, "neural"):
        return ()
    return ("torch",) if part == "neural" else Family(part).traits.forecasts_with


def _is_published(name: str) -> bool:
    origin = json.loads(distribution(name).read_text("direct_url.json") or "{}")
    return not origin.keys() & {"dir_info", "vcs_info"}


def _imports(source: str | bytes) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _copy(source: Path, into: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Only source files: no compiled code, and nothing else that lies beside them."""
    copies = []
    for file in source.rglob("*") if source.is_dir() else [source]:
        if file.suffix in suffixes:
            copy = into / file.relative_to(source.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copies.append(shutil.copyfile(file, copy))
    return copies
