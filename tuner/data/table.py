"""Named columns that remember which row of the user's file each cell came from."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tuner.errors import InputError

UNNAMED = "Unnamed: "
HEADER = "(header)"  # stands for the column of a value that came from the header
TEXT = pd.StringDtype("pyarrow")
ASCII = "[ -~]*"


@dataclass(frozen=True)
class Table:
    columns: dict[str, pd.Series]
    rows: range | np.ndarray  # the numbers by which messages name rows
    from_text: bool = False  # the cells are a file's text, with "" for a blank
    separator: str | None = None
    repeated: frozenset[str] = frozenset()  # names that head more than one column
    notes: list[str] = field(default_factory=list)
    settled: dict[str, str] = field(default_factory=dict)  # options that the content decided
    newer: bool = False  # than the job, whose options it is read by
    levels: pd.MultiIndex | None = None  # two header rows, which are joined in the names
    origin: Callable[[str, int], dict[str, object]] | None = None  # `cells`, once reshaped

    @classmethod
    def of(cls, named: Iterable[tuple[str, pd.Series]], rows: range | np.ndarray) -> "Table":
        columns: dict[str, pd.Series] = {}
        repeated = set()
        for name, column in named:
            if columns.setdefault(name, column) is not column:
                repeated.add(name)
        return cls(columns, rows, repeated=frozenset(repeated))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> pd.Series:
        return self.columns[self.require(name)]

    def find(self, name: str) -> str | None:
        """The table's spelling of a name, whatever its case and spacing."""
        if name in self.columns:
            matches = [name]
        else:
            key = name_key(name)
            matches = [column for column in self.columns if name_key(column) == key]
        if len(matches) > 1 or self.repeated.intersection(matches):
            raise InputError(f"More than one column is named {name!r}. Rename all but one.")
        return matches[0] if matches else None

    def require(self, name: str, option: str | None = None) -> str:
        if (found := self.find(name)) is not None:
            return found
        close = get_close_matches(name, list(self.columns), n=1)
        raise InputError(
            f"There is no column {name!r}{f' (--{option})' if option else ''}. "
            f"{f'Did you mean {close[0]!r}? ' if close else ''}"
            f"The columns are {listing(self.columns, 20)}."
        )

    def take(self, positions: np.ndarray | slice) -> "Table":
        columns = {name: column.iloc[positions] for name, column in self.columns.items()}
        taken = replace(self, columns=columns, rows=np.asarray(self.rows)[positions])
        if self.origin is None:
            return taken
        before = np.arange(len(self))[positions]
        return replace(taken, origin=lambda name, position: self.cells(name, before[position]))

    def cells(self, name: str, position: int) -> dict[str, object]:
        """The user's own columns and values behind a cell."""
        return self.origin(name, position) if self.origin else {name: self[name].iloc[position]}

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def refuse(self, name: str, bad: np.ndarray, problem: str) -> InputError:
        """An error that points at the first cell of a column where `bad` holds."""
        position, count = int(bad.argmax()), int(bad.sum())
        cells = self.cells(name, position)
        shown = " with ".join(
            "a blank" if pd.isna(value) or value == "" else f"{str(value)!r:.60}"
            for value in cells.values()
        )
        more = f" (and {count - 1:,} more)" if count > 1 else ""
        if self.newer and "--" in problem:
            problem += " Such options are set by `tuner run`, and hold for newer data too."
        columns = [column for column in cells if column != HEADER]
        where = f"Column {listing(columns)}, row {self.rows[position]}" if columns else "Header"
        return InputError(f"{where}{more if columns else ''}: {shown} {problem}")


def name_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def listing(items: Iterable[object], most: int = 5) -> str:
    texts = [f"{item!r:.60}" for item in items]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def as_text(column: pd.Series) -> pd.Series:
    """Trimmed Arrow strings, with "" for a blank."""
    texts = pa.array(column.array.astype(TEXT, copy=False)).fill_null("")
    return pd.Series(pd.array(pc.utf8_trim_whitespace(texts), TEXT), column.index, copy=False)


def matches(texts: pd.Series, pattern: str) -> np.ndarray:
    """Which texts match in full. Through Arrow, as pandas parses the pattern on every call."""
    found = pc.match_substring_regex(pa.array(texts.array), f"^(?:{pattern})$")
    return np.asarray(found.fill_null(False))
