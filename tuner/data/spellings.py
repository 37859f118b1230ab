"""Tells series whose ids look alike from one series whose id was typed in two ways."""

import unicodedata
from collections.abc import Collection

import numpy as np
import pandas as pd

from tuner.data.labels import series_keys
from tuner.data.rows import Rows


def review_spellings(rows: Rows, fitted: Collection[tuple[str, ...]] = ()) -> None:
    """Look-alikes are different series if they share a time, or if the job took them as such."""
    owners, stamps = rows.owners, rows.stamps
    keys = series_keys(owners.ids, owners.count)
    first: dict[str, int] = {}
    twin = np.array([first.setdefault(_folded(key), at) for at, key in enumerate(keys)])
    if len(first) == len(keys):
        return
    alike = np.bincount(twin)[twin] > 1
    involved = np.flatnonzero(alike[owners.codes])
    cells = pd.DataFrame({"owner": owners.codes[involved], "time": stamps.codes[involved]})
    cells = cells.drop_duplicates()
    # One pair that shares a time shows that spelling matters in this table.
    distinct = cells.assign(owner=twin[cells["owner"]]).duplicated().any()
    known = {key[: len(owners.ids)] for key in fitted}
    sizes = np.bincount(owners.codes)
    rare = min(np.flatnonzero(alike), key=lambda at: (keys[at] in known, sizes[at]))
    usual = max((at for at in np.flatnonzero(twin == twin[rare]) if at != rare), key=sizes.item)
    name, one, other = next(
        labels
        for labels in zip(owners.ids, keys[rare], keys[usual], strict=True)
        if labels[1] != labels[2]
    )
    if not distinct and keys[rare] not in known:
        raise rows.table.refuse(
            name,
            owners.codes == rare,
            f"looks like another spelling of {other!r}, and never shares a time with it. Spell "
            "them alike, or rename one if they are different series.",
        )
    rows.table.note(f"{other!r} and {one!r} in {name!r} are read as different series.")


def _folded(key: tuple[str, ...]) -> str:
    return "\n".join([unicodedata.normalize("NFKC", label).casefold().strip(" .") for label in key])
