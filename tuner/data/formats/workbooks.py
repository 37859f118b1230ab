"""Reads one sheet of a workbook as text cells."""

import datetime
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineWorkbook

from tuner.data import limits
from tuner.data.formats.header import find_table
from tuner.data.labels import label_text
from tuner.data.table import Table, listing, name_key
from tuner.errors import InputError
from tuner.spec import DataOptions


def read_workbook(path: Path, options: DataOptions) -> Table:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.enforce_bytes(sum(member.file_size for member in archive.infolist()), path)
    with CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        wanted = [n for n in names if not options.sheet or name_key(n) == name_key(options.sheet)]
        merges = path.suffix.lower() != ".ods"
        sheets = (book.get_sheet_by_name(name, load_merged_cells=merges) for name in wanted)
        sheet = next((sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1), None)
        if sheet is None:
            where = f"a sheet {options.sheet!r} (--sheet)" if options.sheet else "any sheet"
            raise InputError(f"Found no table in {where}. The sheets are {listing(names, 20)}.")
        limits.enforce_cells((sheet.total_height + 1) * (sheet.total_width + 1), path)
        rows = sheet.to_python(skip_empty_area=False)
        for (top, column), (bottom, _) in (sheet.merged_cell_ranges if merges else None) or []:
            for row in rows[top + 1 : bottom + 1]:  # a merged label stands for each of its rows
                row[column : column + 1] = rows[top][column : column + 1]
    table = find_table(pd.DataFrame([list(map(_cell_text, row)) for row in rows]), options)
    if len(wanted) > 1:
        table.note(f"Read sheet {sheet.name!r} of {listing(names)}; --sheet picks another.")
    return table


def _cell_text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime):
        # Workbooks hold times as fractions of a day, and filling a column down makes them drift.
        cell = (cell + datetime.timedelta(seconds=0.5)).replace(microsecond=0)
    return cell if isinstance(cell, str) else label_text(cell)
