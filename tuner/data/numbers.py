"""Reads a column as numbers, however they are spelled."""

import contextlib
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tuner.data.table import ASCII, Table, as_text, listing, matches
from tuner.spec import DataOptions

SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
BLANKS = ("", "na", "n/a", "nan", "null", "none", "<na>", "\\n", *SPREADSHEET_ERRORS)
TRUTHS = {"true": "1", "false": "0"}
SPELLING = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
    for mark, group in ((".", ", '\u2019"), (",", ". '\u2019"))
}
ANY_NUMBER = "|".join(SPELLING.values())
BARE_NUMBER = r"-?\d+(?:[.,]\d+)?"  # the usual cell, which spares wide tables the rest
CURRENCY = "[$€£¥₹]"
FLAG = r"(\d) ?(?:[*#†]+|[(\[][a-z]{1,2}[)\]]| [bdepru]{1,2})$"  # provisional, estimated, revised
UNIT = r"[a-z%°µμ$€£¥₹][a-z/°$€]{0,7}"


def read_numbers(table: Table, name: str, options: DataOptions) -> np.ndarray:
    """float64, with NaN for blanks and declared markers. May share the caller's memory."""
    column = table[name]
    if column.dtype.kind in "fiub":
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        values = _from_text(table, name, options)
    for marker in options.missing:
        with contextlib.suppress(ValueError):
            number = float(marker)
            narrowed = float(np.float32(number)) if column.dtype == np.float32 else number
            if (marked := values == narrowed).any():
                table.note(f"Read {marked.sum():,} cells of {name!r} with {marker} as missing.")
                values = np.where(marked, np.nan, values)
    largest = np.finfo(np.float32).max  # models compute in single precision
    if (infinite := (values > largest) | (values < -largest)).any():
        raise table.refuse(
            name, infinite, "is infinite or too large. Fix it, or declare it with --missing."
        )
    return values


def holds_numbers(column: pd.Series, options: DataOptions) -> bool:
    """Whether the column is numeric, which makes any words in it errors, not categories."""
    if column.dtype.kind in "fiub":
        return True
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.CategoricalDtype):
        return False
    sample = column.iloc[:: 1 + len(column) // 100_000]
    texts = as_text(sample)
    if not options.missing and matches(texts, f"{BARE_NUMBER}|").all() and (texts != "").any():
        return True
    counts = sample.value_counts().iloc[:1000]
    texts = _normalised(as_text(pd.Series(counts.index)))
    filled = ~_blank(texts, options)
    if not filled.any():
        return False
    numeric = matches(_without_flags(_without_unit(texts[filled])[0]), ANY_NUMBER)
    rows = counts.to_numpy()[filled]
    return bool(numeric.mean() > 0.5 or rows[~numeric].sum() <= min(2, rows.sum() / 10))


def note_suspects(table: Table, name: str, values: np.ndarray) -> None:
    """Point at a repeated round extreme, such as -200 or 9999, far from all other values."""
    for extreme in {np.nanmin(values), np.nanmax(values)} if np.isfinite(values).any() else ():
        if not re.fullmatch(r"-[1-9]0*|-?9{2,}(\.9+)?", f"{extreme:.10g}"):
            continue
        marked = values == extreme
        others = values[~marked & ~np.isnan(values)]
        if len(others) < 10:
            continue
        distance = np.abs(others - extreme).min()
        lone_negative = extreme < 0 <= others.min() and marked.sum() > 1 and others.max() > 9
        if lone_negative or distance > max(np.ptp(others), 9):
            table.note(
                f"Suspect: {name!r} is exactly {extreme:.10g} in {marked.sum():,} rows, and "
                f"otherwise between {others.min():g} and {others.max():g}. If that marks a gap, "
                f"pass --missing {extreme:.10g}."
            )


def _from_text(table: Table, name: str, options: DataOptions) -> np.ndarray:
    texts = as_text(table[name])
    plain = options.decimal != "," and table.separator in (None, ",")
    if plain or _evident_mark(texts.iloc[:1000]) == ".":
        with contextlib.suppress(pa.ArrowInvalid):
            return _to_floats(texts)
    texts = _normalised(texts)
    blank = _blank(texts, options)
    if blank.any() and (words := sorted(set(texts[blank]) - {""})):
        table.note(f"Read {listing(words)} in {name!r} as missing.")
        texts = texts.mask(blank, "")
    texts, unit = _without_unit(texts)
    if unit:
        table.note(f"Read {name!r} without its unit {unit!r}.")
    if (flagged := (bare := _without_flags(texts)) != texts).any():
        table.note(f"Read {flagged.sum():,} values of {name!r} without their status flags.")
        texts = bare
    mark = _decimal_mark(table, name, texts, options)
    if (bad := ~blank & ~matches(texts, rf"{SPELLING[mark]}|[+-]?inf(?:inity)?")).any():
        fix = "Fix it, or declare it with --missing if it marks a gap."
        if re.search(r"\d", texts.iloc[bad.argmax()]):
            fix = "Write it like the others, without a flag or unit of its own."
        raise table.refuse(name, bad, f"is not a number. {fix}")
    digits = texts.str.replace(f"[^a-z0-9{mark}+-]", "", regex=True).str.replace(",", ".")
    return _to_floats(digits)


def _to_floats(texts: pd.Series) -> np.ndarray:
    cells = pa.array(texts.array)
    return np.asarray(pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64()))


def _normalised(texts: pd.Series) -> pd.Series:
    if matches(texts, f"{BARE_NUMBER}|").all():
        return texts
    if not matches(texts, ASCII).all():
        texts = as_text(texts.str.normalize("NFKC")).str.replace("\u2212", "-")
    texts = texts.str.lower().str.replace(r"^\((.*\d.*)\)$|^([\d.,]+)-$", r"-\1\2", regex=True)
    return texts.replace(TRUTHS)


def _blank(texts: pd.Series, options: DataOptions) -> np.ndarray:
    return texts.isin([*BLANKS, *(marker.lower() for marker in options.missing)]).to_numpy(bool)


def _without_unit(texts: pd.Series) -> tuple[pd.Series, str]:
    """Take off a currency sign or a unit, if every value has the same one."""
    filled = texts[texts != ""]
    found = len(filled) and re.fullmatch(rf"-?({CURRENCY}).*|.*\d ?({UNIT})", filled.iloc[0])
    if not found:
        return texts, ""
    unit = found[1] or found[2]
    pattern = rf"^(-?){re.escape(unit)} ?" if found[1] else rf"(\d) ?{re.escape(unit)}$"
    bare = texts.str.replace(pattern, r"\1", regex=True)
    return (bare, unit) if (bare != texts).sum() == len(filled) else (texts, "")


def _without_flags(texts: pd.Series) -> pd.Series:
    return texts if matches(texts, r".*\d|").all() else texts.str.replace(FLAG, r"\1", regex=True)


def _decimal_mark(table: Table, name: str, texts: pd.Series, options: DataOptions) -> str:
    """Decided by the column, else the option, else the other columns, else the separator."""
    mark = _evident_mark(texts)
    marked = matches(texts, r"[+-]?\d+[.,]\d+")
    if mark is None and marked.any():
        others = pd.concat([as_text(column.iloc[:200]) for column in table.columns.values()])
        has_comma = texts.str.contains(",").any()
        unusual = table.separator == ";" or (has_comma and table.separator != ",")
        usual = table.settled.get("decimal") if unusual else "."
        mark = options.decimal or _evident_mark(others) or usual
        if mark is None:
            raise table.refuse(
                name, marked, "may hold a decimal mark or a thousands separator. "
                "Say which with --decimal . or --decimal ,",
            )  # fmt: skip
    if mark == ",":
        table.note("Read commas in numbers as decimal marks.")
    elif mark and texts.str.contains(",").any():
        table.note(f"Read commas in {name!r} as thousands separators.")
    if mark:
        table.settled["decimal"] = mark
    return mark or "."


def _evident_mark(texts: pd.Series) -> str | None:
    """The mark under which more cells are numbers: 1,5 and 1,234.5 have one reading each."""
    point, comma = (matches(texts, SPELLING[mark]).sum() for mark in ".,")
    return None if point == comma else "." if point > comma else ","
