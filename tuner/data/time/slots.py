"""Recognises labels that divide a year, month, week or day, such as Jan to Dec or Q1 to Q4."""

import re
from dataclasses import dataclass, replace

import pandas as pd

from tuner.data.table import Table, as_text, matches
from tuner.data.time.dates import MONTH_NAME, YEAR
from tuner.data.time.frequency import MONTHS

INITIALS = "[jeg]fmam[jg][jl]asond"  # of the months, in most European languages
NAMED = {
    "month": rf"{MONTH_NAME}\.?",
    "quarter": "q[1-4]",
    "weekday": r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day|\.)?",
    "hour": r"\d\d?:\d\d.{0,12}",
}
PREFIX = r"(?:h[ehr]?|hour|s?p|period|slot|interval|[dmtw]|month|day|week|qtr|quarter)?[ _]?"
IN_A_YEAR = {4: "quarter", 12: "month", 31: "day", 52: "week", 53: "week"}
LETTERS = {"quarter": "q", "month": "mp", "day": "d", "week": "w", "period": "hipst"}
IN_A_DAY = (24, 48, 96, 144, 288, 1440)


@dataclass(frozen=True)
class Slots:
    labels: dict[str, str]  # per name, how a column of a split time would spell it
    part: str | None  # None for numbers, whose meaning depends on what they divide
    letter: str = ""  # before the numbers

    def part_of(self, whole: pd.Series) -> str | None:
        """What the slots are within the times of `whole`, if they can divide those."""
        count, texts = len(self.labels), as_text(whole.iloc[:30])
        if matches(texts, YEAR).mean() > 0.5:
            part = self.part or IN_A_YEAR.get(count)
            fits = part not in ("hour", "weekday")
        else:
            part = self.part or ("period" if periods_per_day(count) else None)
            fits = (
                part in ("weekday", "hour", "period")
                and not matches(texts, r".*:[0:]*[1-9].*|.*[1-9]0?:.*").any()
            )
        return part if fits and self.letter in LETTERS.get(part or "", "") else None


def slot_column(part: str) -> str:
    """The name of the column that a matrix's slots become."""
    return f"{part} slot"


def read_slots(names: list[str], bare: bool) -> Slots | None:
    """The slots among the names. Numbers such as 1 or P1 may name series, so need `bare`."""
    texts = as_text(pd.Series(names, names)).str.lower()
    if year := re.search(INITIALS, "".join(name[:1].lower() or " " for name in names)):
        return Slots(dict(zip(names[year.start() :], MONTHS, strict=False)), "month")
    for part, pattern in NAMED.items():
        found = texts[matches(texts, pattern)]
        if len(found) >= 4 and (part != "month" or len(found) == 12 or _in_turn(found)):
            if re.fullmatch("0?0:00(:00)?", found.iloc[-1]):
                found.iloc[-1] = "24:00"
            return Slots(found.to_dict(), part)
    found = texts[matches(texts, rf"{PREFIX}\d[\d.,h -]{{0,6}}(?:[ap]m)?")]
    digits = found.str.replace(rf"^{PREFIX}(\d+).*", r"\1", regex=True)
    numbers = digits.to_numpy(int)
    if len(found) < 4:
        return None
    if sorted(numbers - min(numbers.min(), 1)) == list(range(len(found))):
        prefix = re.split(r"\d", found.iloc[0])[0]
        return Slots(digits.to_dict(), None, prefix[:1]) if bare or len(prefix) > 1 else None
    rises = numbers[0] == 0 and numbers[-1] in (23, 24, *range(2300, 2360))
    if len(found) in IN_A_DAY and (rises or re.fullmatch("12 ?am", found.iloc[0])):  # 0.5 or 0030
        clocks = pd.date_range("2000", periods=len(found), freq=pd.Timedelta(days=1) / len(found))
        return Slots(dict(zip(found.index, clocks.strftime("%H:%M"), strict=True)), "hour")
    return None


def periods_per_day(count: int) -> int | None:
    """A day on which the clocks change has an hour more."""
    return next((usual for usual in IN_A_DAY if count in (usual, usual * 25 // 24)), None)


def in_calendar_years(table: Table, year: str, slot: str, slots: Slots) -> Table:
    """Months that run from April to March, say, belong to two years."""
    months = pd.Series(slots.labels).str[:3]
    if slots.part != "month" or not _in_turn(months) or "jan" not in months.iloc[1:].tolist():
        return table
    years = as_text(table[year])
    if (plain := ~matches(years, r"\D*\d{4}\D+\d\d+")).any():
        problem = "does not say which calendar year each month is in. Write it like 2023-24."
        raise table.refuse(year, plain, problem)
    numbers = years.str.replace(r"^\D*(\d{4}).*", r"\1", regex=True).to_numpy(int)
    numbers = numbers + table[slot].str[:3].isin(MONTHS[: MONTHS.index(months.iloc[0])])
    return replace(table, columns=table.columns | {year: numbers}, origin=table.cells)


def _in_turn(months: pd.Series) -> bool:
    return "".join(month[:3] for month in months) in "".join(MONTHS * 2)
