"""Bad input to a served model. Imported only by a process in which MLflow has loaded one."""

from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import BAD_REQUEST

from tuner.errors import InputError


class ServedInputError(MlflowException, InputError):
    """MLflow's server passes on the messages of its own errors only."""

    def __init__(self, message: str) -> None:
        super().__init__(message, BAD_REQUEST)
