"""Recognises labels that divide a year, a month or a day: Jan to Dec, Q1 to Q4, 00:00 to 23:30."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tuner.data.table import Table, as_text, matches
from tuner.data.time.dates import MONTH_NAME, YEAR
from tuner.data.time.frequency import MONTHS

NAMED = {"month": rf"{MONTH_NAME}\.?", "quarter": "q[1-4]", "hour": r"\d\d?:\d\d.{0,12}"}
NUMBERED = r"(?:h[ehr]?|hour|s?p|period|slot|[mdw]|month|day|week|qtr|quarter)?[ _]?(\d+(?:\.\d+)?)"
IN_A_YEAR = {4: "quarter", 12: "month", 52: "week", 53: "week"}
IN_A_DAY = (24, 48, 96, 144, 288, 1440)


@dataclass(frozen=True)
class Slots:
    names: list[str]
    labels: pd.Series  # as a column of a split time would spell them
    part: str | None  # None for numbers, whose meaning depends on what they divide

    def part_of(self, whole: pd.Series, parts: int = 0) -> str | None:
        """What the slots are within the times of `whole`, which may be split into `parts`."""
        count, texts = len(self.names), as_text(whole.iloc[:30])
        if parts > 1:
            return "day" if count == 31 else None
        if matches(texts, YEAR).mean() > 0.5:
            return None if self.part == "hour" else self.part or IN_A_YEAR.get(count)
        if self.part in ("month", "quarter") or matches(texts, r".*\d:[0-9:]*[1-9].*").any():
            return None
        return self.part or ("period" if periods_per_day(count) else None)


def read_slots(names: list[str], bare: bool) -> Slots | None:
    """The slots among the names. Plain whole numbers may name series, and count only if `bare`."""
    texts = as_text(pd.Series(names)).str.lower()
    for part, pattern in NAMED.items():
        if (found := matches(texts, pattern)).sum() >= max(4, len(names) / 3):
            labels = texts[found]
            if re.fullmatch("0?0:00(:00)?", labels.iloc[-1]):
                labels.iloc[-1] = "24:00"
            return Slots(np.array(names)[found].tolist(), labels, part)
    found = matches(texts, NUMBERED)
    labels = texts[found].str.replace(f"^{NUMBERED}$", r"\1", regex=True)
    numbers = np.sort(labels.to_numpy(float))
    if len(numbers) < 4 or numbers[0] > 1 or np.ptp(np.diff(numbers)) > 0.02:
        return None
    kind = "hour" if numbers[1] - numbers[0] < 1 and 23 < numbers[-1] <= 24 else None
    counted = numbers[1] - numbers[0] == 1 and (bare or not matches(texts, r"\d+").any())
    return Slots(np.array(names)[found].tolist(), labels, kind) if kind or counted else None


def periods_per_day(count: int) -> int | None:
    """A day on which the clocks change has an hour more."""
    return next((usual for usual in IN_A_DAY if count in (usual, usual * 25 // 24)), None)


def in_calendar_years(table: Table, year: str, month: str) -> Table:
    """Months that run from April to March, say, belong to two years."""
    codes, names = pd.factorize(table[month].str[:3])
    order = np.array([MONTHS.index(name) if name in MONTHS else 0 for name in names])
    years = as_text(table[year])
    split = matches(years, r"\D*\d{4}\D\d+")
    if (order[0] == 0 or (np.diff(order) % 12 != 1).any() or 0 not in order) and not split.any():
        return table
    if not split.all() or not order.any():
        problem = "does not say which calendar year each month is in. Write years as 2023-24, "
        raise table.refuse(year, ~split | split.all(), problem + "and name the months in order.")
    begun = years.str.replace(r"^\D*(\d{4}).*", r"\1", regex=True).to_numpy(int)
    numbers = pd.Series(begun + (order < order[0])[codes])
    return replace(table, columns=table.columns | {year: numbers}, origin=table.cells)
