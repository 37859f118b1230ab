"""What the calendar says about each step: its cycles, its date and its public holidays."""

import re
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tuner.data.covariates import static_values
from tuner.data.labels import encode, positions
from tuner.data.numbers import holds_numbers
from tuner.data.rows import Rows
from tuner.data.schema import Schema
from tuner.data.table import listing
from tuner.data.time.grid import BLOCK, DAY, WEEK, Grid, wall_clock
from tuner.errors import InputError
from tuner.panel import Panel

if TYPE_CHECKING:
    from holidays import HolidayBase

REGION = r"([A-Za-z]{2,3})(?:[-_](.+))?"
# What sets a day in lieu, or an estimated date, apart from the holiday's plain name.
QUALIFIERS = r" \([^)]*\)|^Alternative holiday for "
NEAR_DAYS = 3
LIKE_A_REGION = "Write an ISO code, such as US or DE-BY"


def dated(panel: Panel, schema: Schema) -> Panel:
    """With the calendar of every step that the panel and its forecasts cover."""
    first, stop = panel.start, panel.start + panel.length + schema.reach
    calendar, sizes = schema.grid.calendar(first, stop)
    panel = replace(panel, calendar=calendar, calendar_sizes=sizes)
    if schema.grid.unit == "integer":
        return panel
    days = _local_days(schema.grid, first, stop)
    if not schema.holidays:
        return replace(panel, days=days)
    regions = [_holidays(region, schema.grid, first, days) for region in schema.holidays]
    codes, offsets = map(np.stack, zip(*regions, strict=True))
    return replace(panel, days=days, holidays=codes, holiday_offsets=offsets)


def _local_days(grid: Grid, first: int, stop: int) -> np.ndarray:
    blocks = (np.arange(at, min(at + BLOCK, stop)) for at in range(first, stop, BLOCK))
    dates = (wall_clock(grid.times(steps)).astype("M8[D]") for steps in blocks)
    return np.concatenate([block.astype(np.int32) for block in dates])


def holiday_fields(rows: Rows) -> dict[str, object]:
    """The schema's account of --holidays: the column that it names, or else its one region."""
    given = rows.options.holidays
    if not given:
        return {}
    if not 0 < rows.grid.duration <= WEEK:
        steps = "integers" if rows.grid.unit == "integer" else rows.grid.freq
        raise InputError(
            f"--holidays needs dates in steps of a week or less, and these steps are {steps}. "
            "Leave it out."
        )
    # A column of numbers is a series that happens to be named after its country.
    if (column := rows.table.find(given)) and not holds_numbers(rows.table[column], rows.options):
        return {"holiday_column": column}
    if _calendar(given) is None:
        raise InputError(
            f"--holidays is {given!r}, which names no known country or region, and no column of "
            f"text. {LIKE_A_REGION}, or name a column that holds such codes."
            + _regions_nearby(given)
        )
    return {"holidays": (given,)}


def with_regions(rows: Rows, schema: Schema) -> tuple[Schema, np.ndarray | None]:
    """The schema with any regions that are new to it, and each owner's position among them."""
    if not (column := schema.holiday_column):
        return schema, np.zeros(rows.owners.count, np.int64) if schema.holidays else None
    codes, found = encode(rows.table[column])
    for code, region in enumerate(found):
        if _calendar(region) is None:
            problem = f"is no known country or region (--holidays). {LIKE_A_REGION}."
            raise rows.table.refuse(column, codes == code, problem + _regions_nearby(region))
    rule = "a --holidays column has one value per series."
    each = static_values(rows, column, np.where(codes < 0, np.nan, codes), rule)
    if (blank := np.isnan(each)).any():
        problem = f"leaves its series without a region (--holidays). {LIKE_A_REGION}."
        raise rows.table.refuse(column, blank[rows.owners.codes], problem)
    regions = tuple(dict.fromkeys([*schema.holidays, *found]))
    extended = schema.model_copy(update={"holidays": regions})
    return extended, positions(found, regions)[each.astype(np.int64)]


def holiday_code(name: str) -> int:
    """From 1 to 32,767. It depends on the name alone, so that all regions and reads agree."""
    return 1 + zlib.crc32(re.sub(QUALIFIERS, "", name).encode()) % np.iinfo(np.int16).max


def _holidays(
    region: str, grid: Grid, first: int, days: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each step's holiday and the days since it. A long step has the first among its dates."""
    ends = (days[[0, -1]] + np.array([-7, 7])).astype("M8[D]").astype("M8[Y]").astype(int) + 1970
    calendar = _calendar(region, range(ends[0], ends[1] + 1))
    if calendar is None:
        raise InputError(f"The installed holidays package does not know {region!r}. Upgrade it.")
    names = {date: calendar[date].split("; ")[0] for date in sorted(calendar)}
    dates = np.array(list(names), "M8[D]")
    if grid.duration <= DAY:
        keys, wanted, near = dates.astype(np.int64), days, NEAR_DAYS
    else:
        evenings = pd.DatetimeIndex(dates + np.timedelta64(DAY - 1, "us"))
        keys, wanted, near = grid.steps(evenings), first + np.arange(len(days)), 0
    keys, earliest = np.unique(keys, return_index=True)
    codes = np.array([holiday_code(name) for name in names.values()], np.int16)[earliest]
    found = pd.Index(keys).get_indexer(wanted, "nearest", tolerance=near)
    offsets = np.where(found < 0, 0, wanted - np.append(keys, 0)[found])
    return np.append(codes, np.int16(0))[found], offsets.astype(np.int8)


def _calendar(region: str, years: range | None = None) -> "HolidayBase | None":
    import holidays

    if not (parts := re.fullmatch(REGION, region.strip())):
        return None
    country, part = parts[1].upper(), parts[2]
    subdivision = part.upper() if part and len(part) <= 3 else part
    try:
        return holidays.country_holidays(country, subdivision, years, language="en_US")
    except NotImplementedError:
        return None


def _regions_nearby(region: str) -> str:
    country = _calendar(re.split("[-_]", region)[0])
    if country is None or not country.subdivisions:
        return ""
    return f" The regions of {country.country} are {listing(country.subdivisions, 60)}."
