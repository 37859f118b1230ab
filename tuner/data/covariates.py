"""Turns covariate columns into numbers, and back."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tuner.data import limits
from tuner.data.labels import encode, label_text, positions
from tuner.data.numbers import holds_numbers, note_suspects, read_numbers
from tuner.data.rows import Rows
from tuner.data.table import Table, listing
from tuner.errors import InputError
from tuner.spec import DataOptions, Strict

OTHER = "(other)"
UNSEEN = "Unseen categories"


class Covariate(Strict):
    name: str
    levels: list[str] | None = None  # one-hot columns; None for a number
    blank_is_none: bool = False  # a blank means no category, as in a column of holiday names
    filled: bool = False  # its blanks are filled, as they would give the target away
    rare: tuple[str, ...] = ()  # categories that were seen, but have no column

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.levels)

    def read(self, table: Table, options: DataOptions) -> np.ndarray:
        """One number per row: the value, or the level's position, with -1 for none of them."""
        if self.levels is None:
            return read_numbers(table, self.name, options)
        codes, found = _categories(table, self.name, options)
        known, familiar = positions(found, map(label_text, self.levels)), {*self.rare, OTHER}
        if unseen := [found[at] for at in np.flatnonzero(known < 0) if found[at] not in familiar]:
            table.note(
                f"{UNSEEN} in {self.name!r}: {listing(unseen)}. Nothing was learned about them, "
                f"so they count as none of {listing(self.levels)}."
            )
        return np.append(known, -1 if self.blank_is_none else np.nan)[codes]

    def expand(self, values: np.ndarray) -> np.ndarray:
        """(...) values from `read` to (..., width) features."""
        values = values[..., None].astype(np.float32)
        if self.levels is None:
            return values
        return np.where(np.isnan(values), values, values == np.arange(self.width))

    def collapse(self, features: np.ndarray) -> np.ndarray:
        """The inverse of `expand`."""
        if self.levels is None:
            return features[..., 0]
        position = np.where(features.max(axis=-1) == 1, features.argmax(axis=-1), -1)
        return np.where(np.isnan(features[..., 0]), np.nan, position)

    def restore(self, features: np.ndarray) -> np.ndarray:
        """(N, width) features to cells that `read` and `expand` turn into them again."""
        if self.levels is None:
            # Through text, or the single-precision 2.24 would show as 2.2400000095.
            shortest = pa.array(features[:, 0]).cast(pa.string())
            return shortest.cast(pa.float64()).to_numpy()
        cells = np.array([*self.levels, None, None if self.blank_is_none else OTHER], object)
        return cells[np.nan_to_num(self.collapse(features), nan=-2).astype(np.int64)]


def describe(
    table: Table, name: str, options: DataOptions, *, learned: np.ndarray, active: np.ndarray
) -> Covariate:
    """Decide how a column is encoded.

    Only categories in the `learned` rows get a column. A blank is a category of its own if there
    is one in the `active` rows.
    """
    if holds_numbers(table[name], options):
        values = read_numbers(table, name, options)
        if not np.isnan(values).all():
            note_suspects(table, name, values)
            return Covariate(name=name)
    codes, levels = _categories(table, name, options)
    fix = "Leave it out, or make it numeric."
    limits.enforce(len(levels), limits.MAX_CATEGORIES, f"categories in {name!r}", fix)
    counts = np.bincount(codes[learned & (codes >= 0)], minlength=len(levels))
    if not counts.any():
        raise InputError(f"The covariate {name!r} has no values beside the target's. Leave it out.")
    by_count = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    kept, rare = (
        [levels[position] for position in np.sort(part)]
        for part in np.split(by_count, [limits.ENCODED_CATEGORIES])
    )
    blank_is_none = bool((codes[active] < 0).any())
    table.note(
        f"Read {name!r} as categories: {listing(kept)}."
        + (f" The {len(rare):,} rarest count as one." if rare else "")
        + (" A blank means none of them." if blank_is_none else "")
    )
    return Covariate(name=name, levels=kept, blank_is_none=blank_is_none, rare=tuple(rare))


def static_values(rows: Rows, name: str, values: np.ndarray, rule: str) -> np.ndarray:
    """Each owner's one value, or NaN. It may be written once, with its other rows left blank."""
    codes, given = rows.owners.codes, ~np.isnan(values)
    each = np.full(rows.owners.count, np.nan)
    each[codes[given][::-1]] = values[given][::-1]
    if (varies := given & (values != each[codes])).any():
        series = rows.series_of(int(varies.argmax()))
        raise rows.table.refuse(name, varies, f"differs from earlier rows of {series}, but {rule}")
    return each


def static_labels(rows: Rows, name: str) -> pd.Index:
    """Each owner's category as it was written, however rare; blank if it has none."""
    given = np.flatnonzero(_categories(rows.table, name, rows.options)[0] >= 0)
    example = np.full(rows.owners.count, -1)
    example[rows.owners.codes[given]] = given
    return pd.Index(rows.table[name].array.take(example, allow_fill=True))


def slices(covariates: list[Covariate]) -> list[tuple[Covariate, slice]]:
    """Where each covariate lies along the last axis of the panel's array."""
    stops = np.cumsum([covariate.width for covariate in covariates]).tolist()
    return [(c, slice(stop - c.width, stop)) for c, stop in zip(covariates, stops, strict=True)]


def total_width(covariates: list[Covariate]) -> int:
    return sum(covariate.width for covariate in covariates)


def _categories(table: Table, name: str, options: DataOptions) -> tuple[np.ndarray, list[str]]:
    column = table[name]
    return encode(column.mask(column.isin(options.missing)) if options.missing else column)
