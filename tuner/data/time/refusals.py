"""Says why a column cannot be read as times, if the cause shows."""

import numpy as np
import pandas as pd

from tuner.data.table import Table, matches
from tuner.errors import InputError

NOT_A_TIME = "is not a time like the others. Fix it, or name the right column with --time."
ANOTHER_TABLE = "Keep one table in the file, under one header."


def unreadable(
    table: Table, name: str, codes: np.ndarray, texts: pd.Series, bad: np.ndarray
) -> InputError:
    """`bad` marks some of the distinct `texts`, and `codes` gives the text of each row."""
    rows, problem = bad[codes], NOT_A_TIME
    cells = [str(column.iloc[rows.argmax()]) for column in table.columns.values()]
    kinds = [r"\d{4}", r"(?i:.*q[1-4].*)", r"(?i:\d{4}\W*(?:m?\d\d|[a-z]{3,}))"]
    if table.from_text and not any(cell[:1].isdigit() for cell in cells):
        problem = f"is no time, and seems to start another table. {ANOTHER_TABLE}"
    elif sum(matches(texts, kind).sum() > 1 for kind in kinds) > 1:
        problem = "is among a mix of years, quarters and months. Keep the rows of one kind."
    elif matches(texts[bad], r"(?:1[7-9]|20)\d\d(?:[.]\d+|\D{1,2}\d\d?)").any():
        problem = (
            "is a year with a part that is no month. Write weeks as 2024-W05, quarters as "
            "2024-Q1, and other periods as the date on which they start."
        )
    return table.refuse(name, rows, problem)
