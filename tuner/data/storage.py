"""Writes the parts of a dataset to a folder, and reads them back."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tuner.data.calendars import dated
from tuner.data.ending import Ending, find_ending
from tuner.data.labels import Ids, labels_from_json, labels_to_json
from tuner.data.opening import find_opening
from tuner.data.schema import Schema
from tuner.data.time.timetype import TimeType
from tuner.errors import InputError
from tuner.panel import Panel

FORMAT = 2
PANEL_FILE, DATASET_FILE, ARRAYS_FILE = "panel.npz", "dataset.json", "arrays.npz"


def save(
    folder: Path,
    *,
    panel: Panel,
    schema: Schema,
    notes: list[str],
    ids: Ids,
    time_type: TimeType,
    benchmark: np.ndarray | None,
    ending: Ending,
    statics: Ids,
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    panel.save(folder / PANEL_FILE)
    arrays: dict[str, Any] = {"benchmark": benchmark, "spill": ending.spill}
    np.savez(folder / ARRAYS_FILE, **{name: v for name, v in arrays.items() if v is not None})
    stored = {
        "format": FORMAT,
        "schema": schema.model_dump(mode="json"),
        "notes": notes,
        "ids": {name: labels_to_json(labels) for name, labels in ids.items()},
        "statics": {name: labels_to_json(labels) for name, labels in statics.items()},
        "time_type": time_type.model_dump(mode="json"),
        "ending": ending.to_json(),
    }
    (folder / DATASET_FILE).write_text(json.dumps(stored), encoding="utf-8")


def load(folder: Path) -> dict[str, Any]:
    stored = json.loads((folder / DATASET_FILE).read_text(encoding="utf-8"))
    if stored["format"] not in (1, FORMAT):
        raise InputError(f"{folder} was written by another version of tuner.")
    parts: dict[str, Any] = {
        "panel": Panel.load(folder / PANEL_FILE),
        "schema": Schema.model_validate(stored["schema"]),
        "notes": stored["notes"],
        "ids": {name: labels_from_json(labels) for name, labels in stored["ids"].items()},
        "time_type": TimeType.model_validate(stored["time_type"]),
    }
    if stored["format"] == 1:
        return parts | _upgraded(parts["panel"], parts["schema"], parts["ids"])
    parts["statics"] = {name: labels_from_json(each) for name, each in stored["statics"].items()}
    with np.load(folder / ARRAYS_FILE) as arrays:
        ending = Ending.from_json(stored["ending"], arrays.get("spill"))
        return parts | {"benchmark": arrays.get("benchmark"), "ending": ending}


def _upgraded(panel: Panel, schema: Schema, ids: Ids) -> dict[str, Any]:
    """What format 1 lacks, as far as its values show it."""
    panel, opening = dated(panel, schema), find_opening(panel, schema.grid, schema.options)
    schema = schema.model_copy(update={"opening": opening})
    ending = find_ending(panel, schema, ids, last_rows=panel.ends() - 1)
    return {"panel": panel, "schema": schema, "ending": ending}
