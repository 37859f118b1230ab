"""Keeps the credentials in a tracking URI out of everything that is stored or shown."""

import re
from urllib.parse import unquote

# A database password may hold a bare slash, space or @. Digits after the colon are a port.
_LOGIN = r"[^/\s:@\[]*:(?!\d+(?:[/?\s'\")]|$))[^@\n]*@(?:[^/\s]*@)?"
_USER_INFO = re.compile(rf"(?<=://)(?:{_LOGIN}|[^/\s]*@)")
_SECRET_PARAMETER = re.compile(r"(?i)(?<=[?&])[\w-]*(password|pwd|token|secret|key)=[^&\s]*&?")


def without_password(text: str) -> str:
    """The text, with the credentials of every URI in it removed."""
    return _SECRET_PARAMETER.sub("", _USER_INFO.sub("", text))


def tracking_environment(uri: str) -> dict[str, str]:
    """How a child process receives a URI: over HTTP, MLflow takes the login apart from it."""
    login = _USER_INFO.search(uri)
    if not login or not uri.startswith(("http://", "https://")):
        return {"TUNER_TRACKING_URI": uri}
    user, _, password = login[0].removesuffix("@").partition(":")
    return {
        "TUNER_TRACKING_URI": without_password(uri),
        "MLFLOW_TRACKING_USERNAME": unquote(user),
        "MLFLOW_TRACKING_PASSWORD": unquote(password),
    }
