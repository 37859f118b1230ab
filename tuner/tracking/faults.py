"""Tells the faults of an MLflow store that no waiting will mend from outages."""

import textwrap

from mlflow import MlflowException
from sqlalchemy.exc import NoSuchModuleError

from tuner.errors import InputError
from tuner.system.credentials import without_password

EXTRAS = {"boto3": "s3", "botocore": "s3", "psycopg2": "postgres"}  # of tuner, by module
THROUGH_THE_SERVER = ("mlflow-artifacts:", "http:", "https:")
LOGIN = "set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"
REMEDIES = {
    "UNAUTHENTICATED": LOGIN,
    "PERMISSION_DENIED": f"for a login that may write there, {LOGIN}",
    "ENDPOINT_NOT_FOUND": "give the address of MLflow's front page",
}


def lasting(error: Exception, artifact_uri: str = "") -> InputError | None:
    """`artifact_uri` is where a file was being stored, if one was."""
    if isinstance(error, ModuleNotFoundError):
        extra = EXTRAS.get(str(error.name).partition(".")[0])
        remedy = f"install it, or tuner with its `{extra}` extra" if extra else "install it"
    elif isinstance(error, NoSuchModuleError):
        remedy = "name a database driver that is installed"
    elif isinstance(error, MlflowException) and error.error_code in REMEDIES:
        remedy = REMEDIES[error.error_code]
    elif artifact_uri and not artifact_uri.startswith(THROUGH_THE_SERVER):
        remedy = "this machine writes there itself, so give it access"
    else:
        return None
    what = f"artifacts cannot be stored at {artifact_uri}" if artifact_uri else "it cannot be used"
    cause = textwrap.shorten(without_password(str(error)), 200, placeholder=" ...")
    return InputError(
        without_password(f"tracking_uri: {what} ({cause}). Before `tuner resume`, {remedy}")
    )
