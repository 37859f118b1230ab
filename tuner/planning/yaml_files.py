"""Reads users' YAML, within limits."""

from pathlib import Path
from typing import Any

import yaml

from tuner.errors import InputError

MAX_YAML_BYTES = 256_000
MAX_YAML_DEPTH = 8


def read_yaml(path: str | Path) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_YAML_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return parse_yaml(content, str(path))


def parse_yaml(content: bytes | str, name: str) -> dict[str, Any]:
    """A mapping of plain values. Aliases are refused: they can expand a small file enormously."""
    if len(content) > MAX_YAML_BYTES:
        raise InputError(f"{name} is larger than {MAX_YAML_BYTES:,} bytes")
    try:
        depth = 0
        for event in yaml.parse(content):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH or isinstance(event, yaml.AliasEvent):
                raise InputError(f"{name} uses an alias or nests over {MAX_YAML_DEPTH} levels deep")
        values = yaml.safe_load(content)
    except yaml.YAMLError as error:
        raise InputError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise InputError(f"{name} must map names to values")
    return values
