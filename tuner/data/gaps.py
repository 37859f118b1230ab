"""Checks that the gaps in the data are plausible and that their meaning is settled."""

import numpy as np

from tuner.data.rows import Rows
from tuner.data.time.frequency import distinct_times
from tuner.data.time.grid import DAY
from tuner.errors import InputError
from tuner.panel import Panel

STRAY_DISTANCE = 10  # times the span of all the other rows
STRAY_MIN_STEPS = 100


def refuse_strays(rows: Rows) -> None:
    """A few times far from all others, such as 9999-12-31, are placeholders or typos."""
    steps = rows.grid.steps(distinct_times(rows.stamps.values))
    if len(steps) < 4:
        return
    split = int(np.diff(steps).argmax()) + 1
    strays, rest = sorted((steps[:split], steps[split:]), key=len)
    gap = steps[split] - steps[split - 1]
    few = len(strays) <= max(1, len(steps) // 100)
    if few and gap > max(STRAY_MIN_STEPS, STRAY_DISTANCE * np.ptp(rest)):
        raise rows.table.refuse(
            rows.stamps.name,
            np.isin(rows.steps, strays),
            f"lies {gap:,} steps away from the other times, {rows.time_at(rest[0])} to "
            f"{rows.time_at(rest[-1])}. Fix or remove the row.",
        )


def count_gaps(panel: Panel) -> int:
    """Missing values between each series' first and last."""
    seen = ~np.isnan(panel.y)
    return int((panel.ends() - seen.argmax(axis=1)).sum() - np.count_nonzero(seen))


def review_gaps(rows: Rows, panel: Panel, targets: int) -> None:
    """Refuse to guess what mostly absent rows mean, and report the gaps that remain."""
    options, gaps = rows.options, count_gaps(panel)
    if options.absent == "zero":
        rows.table.note("Read absent rows as zero.")
    if not gaps:
        return
    seen = ~np.isnan(panel.y)
    spanned = gaps + np.count_nonzero(seen)
    if not options.freq and not options.absent and gaps >= spanned / 3:
        _refuse_staggered(rows, seen)
    if not options.absent and len(rows.steps) * targets < spanned / 2 and not (panel.y == 0).any():
        finer = "" if rows.grid.duration >= DAY else " Or resample with --freq and --aggregate."
        several = "" if rows.owners.ids else "If there are several series, pass --id. "
        raise InputError(
            f"{gaps / spanned:.0%} of the steps ({rows.grid.freq}) have no row, and the target is "
            f"never zero. {several}Say what an absent row means with --absent zero or "
            "--absent missing." + finer
        )
    rows.table.note(f"{gaps:,} of {spanned:,} steps have no target value and are left as gaps.")


def _refuse_staggered(rows: Rows, seen: np.ndarray) -> None:
    """Weekly series that fall on different weekdays would otherwise pass for sparse daily ones."""
    series, column = np.nonzero(seen)
    strides = np.diff(column)[np.diff(series) == 0]
    if len(seen) == 1 or len(strides) < 3 * len(seen):
        return
    if (least := strides.min()) > 1 and np.median(strides) < 1.15 * least:
        raise InputError(
            f"Each series has a value about every {least} steps of {rows.grid.freq}, but not "
            "at the same times. Align them with --freq and --aggregate."
        )
