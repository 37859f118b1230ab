import importlib
import json
import os
import shutil
import subprocess
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from inline import SHOPS, copy_of, exported, fitted, newer_sales, write_family
from pandas.testing import assert_frame_equal
from support import cli, shop_sales

import tuner
from tuner.data import write_table
from tuner.jobs.export import deliver, export

ENSEMBLE = ("mlp", "informer", "hierarchical", "ridge")


@pytest.mark.parametrize("names", [*((name,) for name in ENSEMBLE), ("level",), ENSEMBLE])
def test_mlflow_forecasts_as_tuner_does(exports, load_pyfunc, names):
    folder, history = exports(*names), newer_sales()
    expected, served = tuner.load(folder, trust_code=True).predict(history), load_pyfunc(folder)
    assert list(expected["shop"].unique()) == ["007", "=1+1", "north"]
    assert_frame_equal(served.predict(history), expected)
    as_text = history.assign(day=history["day"].dt.strftime("%Y-%m-%d"))
    assert_frame_equal(served.predict(as_text), expected)
    assert len(served.predict(served.input_example)) == 7
    with pytest.raises(tuner.InputError, match="future values"):
        served.predict(history.dropna())
    assert served.metadata.get_output_schema().input_names() == list(expected.columns)


def shaped(shape):
    frame = shop_sales(days=120).drop(columns="promo")
    options = {"horizon": 3, "time": "day", "id": "shop", "target": "sales", "models": "mlp"}
    step, day = frame.groupby("shop").cumcount(), frame["day"]
    changes, more = {
        "counts": ({"sales": frame["sales"].round().astype(int)}, {}),
        "zone": ({"day": day.dt.tz_localize("Europe/Paris")}, {}),
        "steps": ({"day": step, "shop": frame["shop"].factorize()[0]}, {}),
        "periods": ({"day": pd.period_range("2001-01", periods=120, freq="M")[step]}, {}),
        "categorical": ({"shop": ("s" + frame["shop"]).astype("category")}, {}),
        "targets": ({"cost": frame["sales"] / 2}, {"target": "sales,cost"}),
        "weekly": ({}, {"freq": "W", "aggregate": "sum"}),
        "sparse": ({"sales": frame["sales"].where(step % 9 > 6, 0)}, {"absent": "zero"}),
        "marked": ({"sales": frame["sales"].where(step % 9 != 4, -200)}, {"missing": "-200"}),
        "split": (
            {"year": day.dt.year, "month": day.dt.month, "day": day.dt.day},
            {"time": "year,month,day"},
        ),
        "covariates": (
            {"kind": frame["shop"].str[0], "rain": step % 3 == 0, "event": day.dt.day_name()},
            {"static": "kind", "past": "rain", "known": "event"},
        ),
        "weighted": (
            {"price": 1.0 + step % 2, "plan": 30.0},
            {"weight": "price", "benchmark": "plan", "holidays": "US"},
        ),
        "closed": ({"sales": frame["sales"].where(day.dt.day_of_week != 1)}, {}),
    }.get(shape, ({}, {}))
    return frame.assign(**changes), options | more


SHAPES = [
    "counts",
    "zone",
    "steps",
    "periods",
    "categorical",
    "targets",
    "weekly",
    "sparse",
    "marked",
    "split",
    "covariates",
]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_signature_admits_the_data_that_was_fitted(tmp_path, load_pyfunc, shape):
    from mlflow.models import validate_serving_input

    frame, options = shaped(shape)
    folder = exported(tmp_path / "model", frame, ["ridge"], **options)
    if shape == "covariates":
        frame.loc[frame["day"] > "2024-04-26", "sales"] = np.nan
    expected = tuner.load(folder).predict(frame)
    assert_frame_equal(
        load_pyfunc(folder).predict(frame), expected, check_dtype=False, check_categorical=False
    )
    request = (folder / "serving_input_example.json").read_text()
    answer = validate_serving_input(str(folder), request)
    assert len(answer) == 3
    assert answer.to_json(date_format="iso")


@pytest.mark.parametrize("shape", [*SHAPES, "commas", "wide", "weighted", "closed"])
def test_data_of_every_shape_are_summed_scored_and_refitted(tmp_path, shape):
    frame, options = shaped(shape)
    is_early = frame.groupby("shop", observed=True).cumcount() < 105
    early, whole = frame[is_early], frame
    if shape == "commas":
        early, whole = tmp_path / "early.csv", tmp_path / "whole.csv"
        for part, path in ((frame[is_early], early), (frame, whole)):
            part.to_csv(path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    elif shape == "wide":
        early, whole = (
            part.astype({"day": str})
            .pivot(index="shop", columns="day", values="sales")
            .reset_index()
            for part in (early, whole)
        )
    model = fitted(early, ["ridge"], **options)
    future = whole if shape == "covariates" else None
    write_table(forecast := model.predict(future=future), tmp_path / "forecast.csv")
    total = model.predict(future=future, by=[], over=3)["forecast"].item()
    assert total == pytest.approx(forecast["forecast"].sum(), rel=0.3)
    found = model.score(tmp_path / "forecast.csv", whole)
    assert found["points"] >= 6
    assert found["metrics"] == pytest.approx(model.score(forecast, whole)["metrics"])
    assert tuner.refit(model, whole).history.summary()["end"] > model.history.summary()["end"]


def test_requirements_are_exact_and_only_what_is_needed(exports):
    def pins(*names):
        lines = (exports(*names) / "requirements.txt").read_text().split()
        return dict(line.split("==") for line in lines)

    assert all(version(name).split("+")[0] == pin for name, pin in pins(*ENSEMBLE).items())
    assert not pins(*ENSEMBLE).keys() & {"tuner", "jax", "numpyro", "ray", "hyperopt"}
    assert pins("mlp").keys() - pins("hierarchical").keys() == {"torch"}
    assert pins("level").keys() - pins("ridge").keys() == {"scipy"}


def test_a_family_in_a_package_travels_with_the_export(tmp_path, monkeypatch):
    write_family(tmp_path / "forecast_lab")
    (tmp_path / "forecast_lab" / "__init__.py").write_text("import lab_helpers")
    (tmp_path / "forecast_lab" / "secrets.env").write_text("KEY=1")
    (tmp_path / "lab_helpers.py").write_text("import threadpoolctl")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.invalidate_caches()
    models = "forecast_lab.level"
    folder = exported(tmp_path / "model", shop_sales(), ["level"], models=models, **SHOPS)

    requirements = (folder / "requirements.txt").read_text()
    assert "lab" not in requirements
    assert "threadpoolctl==" in requirements
    assert not list(folder.rglob("*.env"))
    newer_sales().to_csv(tmp_path / "history.csv", index=False)
    arguments = ("predict", folder, "--history", tmp_path / "history.csv")
    assert "trust" in cli(*arguments, expect=2).stderr
    assert len(cli(*arguments, "--trust-code").stdout.splitlines()) == 1 + 3 * 7


def test_an_export_holds_only_text_and_arrays(finished_job, tmp_path):
    folder = finished_job.export(tmp_path / "model")
    places = (finished_job.folder.workspace.path, Path(tuner.__file__).parent, sys.prefix)
    for file in filter(Path.is_file, folder.rglob("*")):
        assert file.suffix in ("", ".npz", ".json", ".yaml", ".txt", ".py", ".html"), file
        if file.suffix == ".npz":
            with np.load(file, allow_pickle=False) as arrays:
                assert all(array.dtype != object for array in arrays.values())
        else:
            assert not any(str(place) in file.read_text() for place in places), file
    assert (folder / "code" / "tuner" / "pyfunc.py").exists()


def test_loading_imports_only_what_a_forecast_needs(exports):
    script = (
        "import sys, tuner; from tuner.export.example import input_example;"
        "model = tuner.load(sys.argv[1]); model.predict(input_example(model)); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, exports("hierarchical", "ridge")]
    imported = set(subprocess.check_output(command, text=True).split())
    assert not imported & {"ray", "hyperopt", "mlflow", "matplotlib", "jax", "torch", "scipy"}


def test_exporting_leaves_the_random_state_and_environment_alone(finished_job, exports, tmp_path):
    import torch

    folder = copy_of(finished_job, tmp_path)
    shutil.rmtree(folder.model())
    shutil.copytree(exports(*ENSEMBLE), folder.model())
    before = (torch.get_rng_state().tolist(), str(np.random.get_state()), dict(os.environ))
    export(folder, tmp_path / "model")
    assert before == (torch.get_rng_state().tolist(), str(np.random.get_state()), dict(os.environ))


def test_a_model_that_cannot_forecast_never_replaces_an_export(finished_job, exports, tmp_path):
    folder = copy_of(finished_job, tmp_path)
    out = export(folder, tmp_path / "model")
    before = (out / "tuner.json").read_text()
    shutil.rmtree(folder.model())
    shutil.copytree(exports("level"), folder.model())
    np.savez(folder.model() / "members" / "0.npz", shift=np.nan)
    with pytest.raises(tuner.TunerError, match="not finite"):
        export(folder, out)
    assert (out / "tuner.json").read_text() == before
    with pytest.raises(tuner.InputError, match="is not an export"):
        export(folder, tmp_path)


def test_own_files_beside_an_export_survive_its_replacement_or_a_failed_one(
    exports, tmp_path, monkeypatch
):
    def replace(name):
        return deliver(tmp_path / "model", partial(shutil.copytree, exports(name)), trust_code=True)

    def busy(*arguments):
        raise OSError("a mount point cannot be renamed")

    out = replace("level")
    (out / "saved").mkdir()
    (out / "saved" / "tuner.json").write_text("mine")
    replace("ridge")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="mount point"):
        rename = Path.rename
        patch.setattr(Path, "rename", lambda path, to: (busy if path == out else rename)(path, to))
        replace("level")
    assert (out / "saved" / "tuner.json").read_text() == "mine"
    assert "ridge" in repr(tuner.load(out))


@pytest.mark.parametrize(
    "options", [("--history", "--out"), ("--future", "--out"), ("--history", "--template")]
)
def test_predict_never_overwrites_its_input(exports, tmp_path, options):
    (tmp_path / "sales.csv").write_text(content := newer_sales().to_csv(index=False))
    arguments = (options[0], tmp_path / "sales.csv", options[1], "sales.csv")
    done = cli("predict", exports("ridge"), *arguments, cwd=tmp_path, expect=2)
    assert "is an input" in done.stderr
    assert (tmp_path / "sales.csv").read_text() == content


def test_predict_given_a_job_says_to_export_it(finished_job):
    environment = os.environ | {"TUNER_WORKSPACE": str(finished_job.folder.workspace.path)}
    assert "tuner export shops" in cli("predict", "shops", env=environment, expect=2).stderr


def test_a_damaged_or_newer_export_is_bad_input(exports, tmp_path):
    folder = shutil.copytree(exports("ridge"), tmp_path / "model")
    arrays = folder / "members" / "0.npz"
    arrays.write_bytes(arrays.read_bytes()[:40])
    with pytest.raises(tuner.InputError, match="damaged"):
        tuner.load(folder)
    (folder / "tuner.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(tuner.InputError, match="upgrade tuner"):
        tuner.load(folder)


def test_predict_writes_parquet_and_a_plot_and_nothing_at_home(exports, tmp_path):
    newer_sales().to_parquet(history := tmp_path / "history.parquet")
    (home := tmp_path / "home").mkdir()
    out, plot = tmp_path / "forecast.parquet", tmp_path / "forecast.png"
    arguments = ("predict", exports("ridge"), "--history", history, "--out", out, "--plot", plot)
    cli(*arguments, env=os.environ | {"HOME": str(home)})
    assert_frame_equal(pd.read_parquet(out), tuner.load(exports("ridge")).predict(history))
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert not list(home.iterdir())


def test_a_forecast_names_series_that_are_new_to_the_model(exports, tmp_path):
    model, history = tuner.load(exports("ridge")), newer_sales()
    assert not model.predict(history).attrs
    history = history.replace({"shop": {"north": "North side"}})
    assert "'North side'" in model.predict(history).attrs["notes"][0]
    history.to_csv(tmp_path / "history.csv", index=False)
    done = cli("predict", exports("ridge"), "--history", tmp_path / "history.csv")
    assert "not in the fitted data" in done.stderr
    assert done.stdout.startswith("shop,day,forecast")
