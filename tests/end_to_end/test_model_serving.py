import os
import subprocess
import venv

import pandas as pd
import pytest
from inline import SCRIPTS, mlflow_server, newer_sales
from pandas.testing import assert_frame_equal

import tuner

pytestmark = pytest.mark.slow
EVERY_FAMILY = ("mlp", "informer", "hierarchical", "ridge", "level")


def check_served(folder, scripts):
    history = newer_sales().query("shop == '007'")
    expected = tuner.load(folder, trust_code=True).predict(history)
    split = history.to_json(orient="split", index=False, date_format="iso", double_precision=15)
    arguments = ("models", "serve", "-m", folder, "--env-manager", "local")
    with mlflow_server(*arguments, scripts=scripts, cwd=folder.parent) as client:

        def ask(content, kind="application/json"):
            answer = client.post("/invocations", content=content, headers={"Content-Type": kind})
            assert answer.is_success, answer.text
            forecast = pd.DataFrame(answer.json()["predictions"])
            return forecast.astype({"day": expected["day"].dtype})

        assert_frame_equal(ask(f'{{"dataframe_split": {split}}}'), expected)
        assert_frame_equal(ask(history.to_csv(index=False), "text/csv"), expected)
        assert len(ask((folder / "serving_input_example.json").read_text())) == 7
        past = history.dropna().to_csv(index=False)
        refusal = client.post("/invocations", content=past, headers={"Content-Type": "text/csv"})
        assert refusal.status_code == 400
        assert "future values of 'promo'" in refusal.json()["message"]


@pytest.mark.parametrize("name", ["mlp", "informer", "hierarchical"])
def test_a_served_model_forecasts_as_a_loaded_one(exports, name):
    check_served(exports(name), SCRIPTS)


def test_an_ensemble_serves_from_an_environment_built_from_the_export_alone(exports, tmp_path):
    """Needs a package index. The model without torch goes first, to show that it needs none."""
    venv.create(tmp_path / "env", with_pip=True)
    scripts = tmp_path / "env" / "bin"
    unguarded = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    for folder in (exports("hierarchical", "ridge"), exports(*EVERY_FAMILY)):
        install = [
            scripts / "pip",
            "install",
            "-q",
            "--no-compile",
            "-r",
            folder / "requirements.txt",
        ]
        subprocess.run(install, env=unguarded, check=True)
        check_served(folder, scripts)
    listed = subprocess.check_output([scripts / "pip", "freeze"], text=True)
    assert not {line.partition("==")[0] for line in listed.split()} & {"tuner", "jax", "ray"}
