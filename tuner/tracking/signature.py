"""An export's MLflow signature.

MLflow refuses a column that is not of its declared type: integers for a double, or times with a
zone for a datetime. So a type is declared only where it is certain, and our reader checks the rest.
"""

import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, DataType, Schema

from tuner.export.model import Model
from tuner.forecast.calibration import is_whole


def signature_of(model: Model) -> ModelSignature:
    dataset, schema = model.history, model.history.schema
    ids = {name: ColSpec(_id_type(labels), name) for name, labels in dataset.ids.items()}
    # A time that is split over several columns may also come joined.
    times = dict.fromkeys([schema.time_name, *schema.time])
    is_fractional = len(schema.target) == 1 and not is_whole(dataset.panel.y)
    target = DataType.double if is_fractional and not schema.options.missing else AnyType()
    inputs = [
        *(ids[name] for name in schema.id),
        *(ColSpec(AnyType(), name, required=len(times) == 1) for name in times),
        *(ColSpec(target, name, required=len(schema.target) == 1) for name in schema.target),
    ]
    named = {column.name for column in inputs}
    covariates = dict.fromkeys(c.name for c in (*schema.known, *schema.past, *schema.static))
    inputs += [ColSpec(AnyType(), name, required=False) for name in covariates if name not in named]
    outputs = [*ids.values(), ColSpec(AnyType(), schema.time_name)]
    outputs += [ColSpec(DataType.double, name) for name in model.columns]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]))


def _id_type(labels: pd.Index) -> DataType | AnyType:
    """Only a declared string survives a CSV request as 007, but it refuses a categorical."""
    values = labels.astype(object)
    if values.inferred_type != "string":
        return AnyType()
    looks_numeric = pd.to_numeric(values, errors="coerce").notna().any()
    is_categorical = isinstance(labels, pd.CategoricalIndex)
    return AnyType() if is_categorical and not looks_numeric else DataType.string
