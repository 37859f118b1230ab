"""Finds each model family and its search space."""

import importlib.util
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tuner.errors import InputError
from tuner.family import BUILT_IN_MODELS, NAIVE_BASELINES, Family
from tuner.planning.yaml_files import read_yaml

Found = tuple[Family, dict[str, Any]]  # with its search space as written

_PACKAGE = Path(__file__).parents[1]


def find_families(references: Sequence[str], notes: list[str]) -> dict[str, Found]:
    """By name: those referred to, with any pretrained weights fetched; or else the defaults."""
    found: dict[str, Found] = {}
    for reference in references or _defaults(notes):
        family, space = _find_family(reference)
        if found.setdefault(family.name, (family, space))[0] != family:
            raise InputError(f"models: two are named {family.name!r}; rename one of the modules")
        if references and family.traits.pretrained:
            family.traits.pretrained.fetch()
    return found


def _defaults(notes: list[str]) -> list[str]:
    ready = []
    for name in BUILT_IN_MODELS:
        traits = Family(name).traits
        if traits.is_default and traits.pretrained and not traits.pretrained.find():
            notes.append(f"{name} is left out until `tuner download` has fetched its weights.")
        elif traits.is_default:
            ready.append(name)
    return ready


def _find_family(reference: str) -> Found:
    """A built-in name, FILE.py or package.module, with the YAML space of the same name."""
    if reference in BUILT_IN_MODELS:
        # A wheel holds the spaces inside the package; a checkout holds them beside it.
        folder = next(p for p in (_PACKAGE, _PACKAGE.parent) if (p / "search_spaces").is_dir())
        family, space = Family(reference), folder / "search_spaces" / f"{reference}.yaml"
    else:
        family, file = _own_family(reference)
        if family.name in (*BUILT_IN_MODELS, *NAIVE_BASELINES[:2], "ensemble"):
            raise InputError(f"models: the name {family.name!r} is taken; rename your module")
        space = file.with_suffix(".yaml")
    written = read_yaml(space).get(family.name)
    if not isinstance(written, dict):
        raise InputError(f"{space} must hold the search space under the key {family.name!r}")
    return family, written


def _own_family(reference: str) -> tuple[Family, Path]:
    if reference.endswith(".py"):
        file = Path(reference)
        if not file.is_file() or not re.fullmatch(r"\w+", file.stem, re.ASCII):
            raise InputError(f"models: {reference} must be a file named like a Python module")
        return Family(file.stem, source=importlib.util.decode_source(file.read_bytes())), file
    try:
        found = importlib.util.find_spec(reference) if "." in reference.strip(".") else None
    except ImportError:
        found = None
    if not found or not found.origin:
        raise InputError(
            f"models: {reference!r} is not one of {', '.join(BUILT_IN_MODELS)}, nor a FILE.py, "
            "nor an installed package.module"
        )
    return Family(reference.rpartition(".")[2], module=reference), Path(found.origin)
