"""Finds each model family and its search space, without running any of its code."""

import importlib.util
import re
from pathlib import Path
from typing import Any

from tuner.errors import InputError
from tuner.family import NAIVE_BASELINES, Family
from tuner.spec import BUILT_IN_MODELS
from tuner.yaml_files import read_yaml

_PACKAGE = Path(__file__).parent


def find_family(reference: str) -> tuple[Family, dict[str, Any]]:
    """A built-in name, FILE.py or package.module, with the YAML space of the same name."""
    if reference in BUILT_IN_MODELS:
        # A wheel holds the spaces inside the package; a checkout holds them beside it.
        folder = next(p for p in (_PACKAGE, _PACKAGE.parent) if (p / "search_spaces").is_dir())
        family, space = Family(reference), folder / "search_spaces" / f"{reference}.yaml"
    else:
        family, file = _own_family(reference)
        if family.name in (*BUILT_IN_MODELS, *NAIVE_BASELINES, "ensemble"):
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
