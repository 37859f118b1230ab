"""Reads JSON: a record on each line, a list of records, or a table as pandas writes it."""

import json
import re
from typing import Any

import pandas as pd

from tuner.errors import InputError

REMARK = r"(?:```|//|#)[^\r\n]*"  # a line of its own
JSON_START = rf"(?:{REMARK}[\r\n]+){{0,9}}" + r'\s*(?:\[\s*)?(?:\{\s*"|\[\s*["\d])'


def read_records(text: str) -> pd.DataFrame:
    text = re.sub(f"(?m)^{REMARK}", "", text)
    try:
        try:
            document = json.loads(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            document = json.loads("[" + re.sub(r"\}(?=[ \t]*[\r\n]\s*\{)", "},", text) + "]")
        return _frame(document)
    except json.JSONDecodeError as error:
        raise InputError(f"Line {error.lineno} is not valid JSON. Fix or remove it.") from None
    except (ValueError, TypeError, RecursionError):
        raise InputError('The JSON is not one list of records, like [{"ds": 1, "y": 5}].') from None


def _frame(document: Any) -> pd.DataFrame:
    if isinstance(document, list):
        return pd.json_normalize(document)
    if document.keys() - {"index"} == {"columns", "data"}:
        return pd.DataFrame(**document)
    parts = [part for part in document.values() if part and isinstance(part, list | dict)]
    if len(parts) == len(document) > 1 and len({(type(part), len(part)) for part in parts}) == 1:
        return pd.DataFrame(document)
    (inner,) = filter(_holds_rows, parts)  # the rest is an envelope
    return _frame(inner)


def _holds_rows(part: list | dict) -> bool:
    if isinstance(part, list):
        return isinstance(part[0], dict)
    return all(isinstance(column, list) for column in part.values())
