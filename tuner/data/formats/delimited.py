"""Reads a text file, packed or not, and splits it into cells."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd
import pyarrow as pa

from tuner.data import limits
from tuner.data.formats.header import TOP_ROWS, find_table, too_many_cells
from tuner.data.table import TEXT, Table, listing
from tuner.errors import InputError
from tuner.spec import DataOptions

SEPARATORS = "\t;|,"  # in order of preference: commas also occur inside numbers
UNICODE = ["utf_8", "utf_16", "utf_32"]
# A table has too few words to judge by: scoring them takes valid UTF-8 and "São Paulo" in
# Windows-1252 for other text. With one byte to score, the first encoding that decodes wins.
FIRST_THAT_DECODES: dict[str, Any] = {
    "steps": 1,
    "chunk_size": 1,
    "threshold": float("inf"),
    "preemptive_behaviour": False,
}


def read_text(path: Path, options: DataOptions, newer: bool) -> tuple[str, list[str]]:
    """The file's text, and any note on how it was decoded."""
    named = options.encoding and options.encoding.removesuffix("-sig")  # marks are always dropped
    encodings = [named] if named and not newer else [*UNICODE, named or "cp1252"]
    content = _read_bytes(path)
    decoded = charset_normalizer.from_bytes(content, cp_isolation=encodings, **FIRST_THAT_DECODES)
    if not decoded:
        raise InputError(
            f"{path.name} is not text in {listing(encodings)}. Pass --encoding or save as UTF-8."
        )
    guessed = not named and decoded[0].encoding not in UNICODE
    note = "Decoded the file as cp1252 (Western); if names look wrong, pass --encoding."
    return str(decoded[0]), [note] * guessed


def read_delimited(text: str, path: Path, options: DataOptions) -> Table:
    # Excel's separator line and Markdown's fences turn blank, which keeps the row numbers.
    text = re.sub(r"\A(?:sep=.|```\w*)(?=[\r\n])", "", text, count=1)
    separator, width = _separator_and_width(text)
    limits.enforce_cells(max(text.count("\n"), text.count("\r")) * width, path)
    try:
        cells = pd.concat(_chunks(text, separator, width))
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise too_many_cells(found[1]) from None
        found = re.search(r"starting at row (\d+)", str(error))
        where = f"Row {int(found[1]) + 1}" if found else "A row"
        raise InputError(f"{where} opens a quote that never closes. Close or remove it.") from None
    return replace(find_table(cells, options), separator=separator)


def _chunks(text: str, separator: str, width: int) -> Iterator[pd.DataFrame]:
    return pd.read_csv(
        io.BytesIO(text.encode()),
        sep=separator,
        names=range(width),
        dtype=TEXT,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        chunksize=500_000,
    )


def _read_bytes(path: Path) -> bytes:
    openers: dict[str, Callable[[Path, str], Any]] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zst": lambda path, _: pa.input_stream(path, compression="zstd"),
        ".zip": lambda path, _: _only_member(path),
    }
    limits.enforce_bytes(path.stat().st_size, path)
    content = io.BytesIO()
    with openers.get(path.suffix.lower(), Path.open)(path, "rb") as stream:
        while block := stream.read(2**24):
            content.write(block)
            limits.enforce_bytes(content.tell(), path)
    if not content.tell():
        raise InputError("The file is empty.")
    return content.getvalue()


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(f"{path.name} must hold exactly one file; it has {len(names)}.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # encrypted, or an unsupported method
            raise zipfile.BadZipFile(error) from None


def _separator_and_width(text: str) -> tuple[str, int]:
    """The separator that splits the longest run of lines, header included, and most evenly."""
    lines = list(islice(filter(str.strip, io.StringIO(text[: 2**22], newline="")), TOP_ROWS))
    widths = {mark: _widths(lines, mark) for mark in (*SEPARATORS, " ")}

    def merit(mark: str) -> tuple[int, int]:
        runs = [list(run) for split, run in groupby(widths[mark], key=lambda n: n > 1) if split]
        longest = max(runs, key=len, default=[])
        return len(longest), max(Counter(longest).values(), default=0)

    best = max(SEPARATORS, key=merit)
    aligned = sum(line.lstrip()[0].isdigit() for line in lines)
    if min(merit(" ")[0], aligned) > 2 * merit(best)[0] or not merit(best)[0]:  # only in titles
        best = " "
    return best, max(widths[best], default=1) + 1  # room for a trailing separator further down


def _widths(lines: list[str], separator: str) -> list[int]:
    try:
        return [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
    except csv.Error:  # without the right separator, a long line is one oversized cell
        return []
