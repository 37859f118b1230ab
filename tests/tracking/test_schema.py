import sqlite3
from contextlib import closing

import pytest
from alembic import command
from mlflow import MlflowClient
from mlflow.store.db import utils
from sqlalchemy import create_engine

from tuner.errors import InputError
from tuner.store.folder import sqlite_uri
from tuner.tracking import schema

OLDER_REVISION = "4465047574b1"  # MLflow 2.17's


def execute(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def layout(path):
    tables = execute(path, "SELECT name FROM sqlite_master WHERE type = 'table'")
    return {name: execute(path, f"PRAGMA table_info({name})") for (name,) in tables}


def test_an_older_database_is_migrated_to_what_a_new_one_is(tmp_path):
    old, new = tmp_path / "old.db", tmp_path / "new.db"
    config = utils._get_alembic_config(sqlite_uri(old))
    with create_engine(sqlite_uri(old)).begin() as config.attributes["connection"]:
        utils.InitialBase.metadata.create_all(config.attributes["connection"])
        command.upgrade(config, OLDER_REVISION)
    execute(old, "INSERT INTO experiments VALUES (7, 'kept', 'file:///none', 'active', 1, 1)")
    before = old.read_bytes()

    schema.bring_up_to_date(old)
    schema.bring_up_to_date(new)
    assert layout(old) == layout(new)
    assert MlflowClient(sqlite_uri(old)).get_experiment("7").name == "kept"
    assert (tmp_path / f"old.db.{OLDER_REVISION}.backup").read_bytes() == before


def test_a_newer_database_is_refused_and_left_alone(tmp_path):
    schema.bring_up_to_date(path := tmp_path / "mlflow.db")
    execute(path, "UPDATE alembic_version SET version_num = 'future'")
    before = path.read_bytes()
    with pytest.raises(InputError, match="newer MLflow"):
        schema.bring_up_to_date(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
