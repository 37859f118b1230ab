"""Joins a time that is split over several columns, such as a date and an hour, into one."""

import re
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
import pandas as pd

from tuner.data.labels import label_texts
from tuner.data.table import Table, as_text, listing, name_key
from tuner.data.time.dates import CLOCK
from tuner.data.time.times import NOT_A_TIME
from tuner.errors import InputError

PARTS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")


def time_name(names: list[str]) -> str:
    return "_".join(names)


def with_joined_time(table: Table, names: list[str]) -> Table:
    """Add one text column for a time that is split over several."""
    if table.find(time_name(names)):
        return table
    pieces = []
    for name in names:
        codes, distinct = pd.factorize(table[name])
        if (blank := (codes < 0) | (distinct == "")[codes]).any():
            raise table.refuse(name, blank, NOT_A_TIME)
        texts = as_text(pd.Series(label_texts(distinct)))
        pieces.append((name, codes, texts.str.replace(r" 00:00:00$|^0 days ", "", regex=True)))
    spelled = {
        part: _spelled(part, texts).array[codes]
        for part, (_, codes, texts) in zip(_parts(pieces), pieces, strict=True)
    }
    if len(spelled) < len(names):
        raise InputError(f"Cannot join {listing(names)} (--time). List them from year to second.")
    joined = as_text(pd.Series(reduce(add, (spelled[part] for part in PARTS if part in spelled))))
    if "hour" in spelled:
        joined = joined.str.replace(r"( \d\d?)$", r"\1:00", regex=True)
    return replace(table, columns={**table.columns, time_name(names): joined})


def _parts(pieces: list[tuple[str, np.ndarray, pd.Series]]) -> list[str]:
    """What each column gives: by its content, else by its name, else by its place."""
    parts: list[str] = []
    for name, _, texts in pieces:
        first = texts.iloc[0].lower()
        if re.fullmatch(CLOCK, first):
            parts.append("hour")
        elif len(first) > 5 and re.search(r"\d", first):
            parts.append("day")
        elif re.fullmatch(r"q[1-4]", first):
            parts.append("quarter")
        else:
            usual = [part for part in PARTS if part not in ("quarter", "week")]
            later = [p for p in usual if not parts or PARTS.index(p) > PARTS.index(parts[-1])]
            named = [part for part in PARTS if name_key(name).startswith(part[:3])]
            parts.append((named or later or ["second"])[0])
    return parts


def _spelled(part: str, texts: pd.Series) -> pd.Series:
    """A part as it continues the text of those before it."""
    if part in ("quarter", "week"):
        return f" {part[0]}" + texts.str.replace(r"^\D+", "", regex=True)
    if part == "hour":
        return " " + texts.str.replace(r"^(\d\d?)(\d\d)$", r"\1:\2", regex=True)
    if part in ("minute", "second"):
        return ":" + texts.str.pad(2, fillchar="0")
    return " " + texts
