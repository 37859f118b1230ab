"""Runs the copies of a user's modules that an export carries."""

import sys
from pathlib import Path

from tuner.errors import InputError
from tuner.forecast.recipe import Recipe


def import_from(code: Path, recipe: Recipe) -> Recipe:
    """The export's copies of a user's modules stand in for those that are not installed."""
    sys.path.append(entry := str(code.resolve()))
    try:
        for member in recipe.members:
            if not member.family.is_built_in:
                member.family.load()
    except ImportError as error:
        raise InputError(f"{error}: install {code.parent / 'requirements.txt'}") from None
    finally:
        sys.path.remove(entry)
    return recipe
