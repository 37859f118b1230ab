"""Reads JSON: a record on each line, a list of records, or a table as pandas writes it."""

import json
import re
from typing import Any

import pandas as pd

from tuner.errors import InputError

JSON_START = r'\s*(?:\[\s*)?\{\s*"'


def read_records(text: str) -> pd.DataFrame:
    try:
        try:
            document = json.loads(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            document = json.loads("[" + re.sub(r"\}(?=\s*\n\s*\{)", "},", text) + "]")
        return _frame(document)
    except json.JSONDecodeError as error:
        raise InputError(f"Line {error.lineno} is not valid JSON. Fix or remove it.") from None
    except (ValueError, TypeError, RecursionError):
        raise InputError('The JSON holds no list of records, as in [{"ds": 1, "y": 5}].') from None


def _frame(document: Any) -> pd.DataFrame:
    if isinstance(document, list):
        return pd.json_normalize(document)
    if document.keys() - {"index"} == {"columns", "data"}:
        return pd.DataFrame(**document)
    lists = [part for part in document.values() if isinstance(part, list) and part]
    records = [part for part in lists if isinstance(part[0], dict)]
    return _frame(records[0]) if len(records) == 1 else pd.DataFrame(document)
