import sqlite3
from contextlib import closing

import pytest

from tuner.errors import InputError, TunerError
from tuner.store.record import FORMAT, Record
from tuner.system.credentials import tracking_environment, without_password


@pytest.mark.parametrize(
    "password", ["plain", "p%40ss", "p@ss", "a/b", "a b", "a:b", "a?b#c", "12345", "1a/b@c"]
)
def test_a_password_is_removed_whatever_it_holds(password):
    text = f"cannot open 'postgresql://me:{password}@db:5432/mlflow' today"
    assert without_password(text) == "cannot open 'postgresql://db:5432/mlflow' today"


@pytest.mark.parametrize(
    "text",
    [
        "http://host:5000/a@b",
        "sqlite:////home/a@b/mlflow.db",
        "http://[::1]:5000 refused me@example.org",
        "http://host:5000 refused me@example.org",
    ],
)
def test_text_without_credentials_is_unchanged(text):
    assert without_password(text) == text


def test_a_secret_parameter_is_removed():
    assert without_password("mysql://db/x?password=abc&ssl=1") == "mysql://db/x?ssl=1"


def test_an_http_login_travels_apart_from_the_uri():
    assert tracking_environment("https://me:p%40/ss@host/mlflow") == {
        "TUNER_TRACKING_URI": "https://host/mlflow",
        "MLFLOW_TRACKING_USERNAME": "me",
        "MLFLOW_TRACKING_PASSWORD": "p@/ss",
    }


def test_a_newer_record_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "record")) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    with pytest.raises(InputError, match="upgrade tuner"):
        Record(tmp_path / "record")


def test_a_damaged_record_is_named(tmp_path):
    (tmp_path / "record").write_text("not a database" * 100)
    with pytest.raises(TunerError, match="cannot use the job's record"):
        Record(tmp_path / "record")
