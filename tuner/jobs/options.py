"""Options that come from files: a search space, or a whole job."""

import os
from pathlib import Path
from typing import Any

from tuner.errors import InputError
from tuner.planning.yaml_files import read_yaml
from tuner.spec import given

PATHS = ("data", "space", "workspace")


def with_space_read(options: dict[str, Any]) -> dict[str, Any]:
    is_file = isinstance(options.get("space"), str | os.PathLike)
    return options | {"space": read_yaml(options["space"])} if is_file else options


def read_job_file(file: str) -> dict[str, Any]:
    """Its options and `data`. Relative paths in it start from its own folder."""
    written = given(read_yaml(file))
    if not isinstance(written.get("data"), str):
        raise InputError(f"{file} must name the data file under the key `data`")
    for name in {"workspace", "from_job"} & written.keys():
        written[name] = str(written[name])  # YAML reads 2024 as a number

    def beside(path: Any) -> Any:
        return str(Path(file).parent / Path(path).expanduser()) if isinstance(path, str) else path

    written |= {name: beside(written[name]) for name in PATHS if name in written}
    if isinstance(models := written.get("models"), list):
        written["models"] = [beside(m) if str(m).endswith(".py") else m for m in models]
    return written
