"""Reads users' tables into panels, and writes results back in their terms."""

from tuner.data.dataset import Dataset
from tuner.data.ending import Ending
from tuner.data.forecasting import read_for_forecast
from tuner.data.formats.output import write_table
from tuner.data.reader import read_dataset, read_history
from tuner.data.schema import Schema

__all__ = [
    "Dataset",
    "Ending",
    "Schema",
    "read_dataset",
    "read_for_forecast",
    "read_history",
    "write_table",
]
