"""Ids and categories: matched and sorted as text, handed back in the type they came in."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tuner.data import limits
from tuner.data.table import Table, listing

SERIES = "series"  # the column that names the target, when there are several

Ids = dict[str, pd.Index]  # per id column, one label for each series


@dataclass(frozen=True)
class Owners:
    """Which combination of ids each row of a table belongs to."""

    codes: np.ndarray  # (rows,) position among the sorted combinations
    ids: Ids
    count: int


def label_text(value: Any) -> str:
    """7, 7.0 and "7" are one label, as are texts that are only spaced differently."""
    if isinstance(value, str):
        return " ".join(value.split())
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None or value is pd.NA or value != value else label_text(str(value))


def label_texts(labels: pd.Index) -> list[str]:
    return [label_text(label) for label in labels.tolist()]


def sorted_labels(texts: Iterable[str]) -> list[str]:
    """Whole numbers by value and then other text, as a typed column would sort."""
    whole = re.compile(r"-?[0-9]{1,30}").fullmatch
    return sorted(
        set(texts), key=lambda text: (0, int(text), text) if whole(text) else (1, 0, text)
    )


def series_keys(ids: Ids, count: int) -> list[tuple[str, ...]]:
    return list(zip(*map(label_texts, ids.values()), strict=True)) if ids else [()] * count


def encode(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's position among the sorted distinct labels, or -1 for a blank."""
    codes, distinct = pd.factorize(column)
    texts = label_texts(distinct)
    levels = sorted_labels(text for text in texts if text)
    return np.append(positions(texts, levels), -1).astype(np.int32)[codes], levels


def positions(wanted: Iterable[Any], among: Iterable[Any]) -> np.ndarray:
    index = {item: position for position, item in enumerate(among)}
    return np.array([index.get(item, -1) for item in wanted], np.int64)


def read_owners(table: Table, names: list[str]) -> Owners:
    codes, count = np.zeros(len(table), np.int32), 1
    blanks = {}
    for name in names:
        column, levels = encode(table[name])
        if (blank := column < 0).any():
            blanks[name], column, levels = blank, column + 1, ["", *levels]
        if count == 1:
            codes, count = column, len(levels)
        else:
            codes, pairs = pd.factorize(codes.astype(np.int64) * len(levels) + column, sort=True)
            count = len(pairs)
        limits.enforce(count, limits.MAX_SERIES, f"series named by {listing(names)}", "Check --id.")
    for name, blank in blanks.items():
        # One part of an id may be blank, but not by a slip, nor to mean "as above".
        lone = (np.bincount(codes) == 1)[codes] & (count < len(table) / 2 and not table.newer)
        nameless = np.all(list(blanks.values()), axis=0) & (len(blanks) == len(names))
        as_above = lone[~blank].all() and not blank[0]
        if (bad := blank if as_above else nameless | (blank & lone)).any():
            raise table.refuse(name, bad, "names no series. Fill it in or remove the row.")
    example = np.empty(count, np.int64)
    example[codes] = np.arange(len(codes), dtype=np.int32)
    return Owners(codes, {name: pd.Index(table[name].array[example]) for name in names}, count)


def labels_to_json(labels: pd.Index) -> dict[str, Any]:
    if isinstance(labels, pd.CategoricalIndex):
        categories = labels_to_json(labels.categories)
        return {"categories": categories, "ordered": labels.ordered, "codes": labels.codes.tolist()}
    plain = [v if isinstance(v, str | int | float) else str(v) for v in labels.tolist()]
    values = [None if null else v for v, null in zip(plain, labels.isna(), strict=True)]
    return {"dtype": str(labels.dtype), "values": values}


def labels_from_json(stored: dict[str, Any]) -> pd.Index:
    if "categories" in stored:
        dtype = pd.CategoricalDtype(labels_from_json(stored["categories"]), stored["ordered"])
        return pd.Index(pd.Categorical.from_codes(stored["codes"], dtype=dtype))
    return pd.Index(stored["values"], dtype=stored["dtype"])
