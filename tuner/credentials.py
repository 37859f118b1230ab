"""Keeps the credentials in a tracking URI out of everything that is stored or shown."""

import re
from urllib.parse import unquote, urlsplit

_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")
_SECRET_PARAMETER = re.compile(r"(?i)(?<=[?&])[\w-]*(password|pwd|token|secret|key)=[^&\s]*&?")


def without_password(text: str) -> str:
    """The text, with the credentials of every URI in it removed."""
    return _SECRET_PARAMETER.sub("", _USER_INFO.sub("", text))


def tracking_environment(uri: str) -> dict[str, str]:
    """How a child process receives a URI: over HTTP, MLflow takes the login apart from it."""
    parts = urlsplit(uri)
    if parts.scheme not in ("http", "https") or not parts.username:
        return {"TUNER_TRACKING_URI": uri}
    return {
        "TUNER_TRACKING_URI": without_password(uri),
        "MLFLOW_TRACKING_USERNAME": unquote(parts.username),
        "MLFLOW_TRACKING_PASSWORD": unquote(parts.password or ""),
    }
