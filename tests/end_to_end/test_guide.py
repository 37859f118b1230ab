"""Runs docs/guide.md as it is written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


def blocks(language):
    text = (ROOT / "docs" / "guide.md").read_text()
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


def test_the_guide_leads_from_history_to_an_order_and_a_refit(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    printed = ""
    for command in (["bash", "-ec", blocks("sh")], [sys.executable, "-c", blocks("python")]):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        printed += done.stdout
    assert "Better than planner" in printed
    # The holdout has three stretches of time, too few to be sure of a gain of this size.
    assert float(re.search(r"mase is ([\d.]+)% lower than plain's", printed)[1]) > 3

    def read(name):
        return pd.read_csv(tmp_path / f"{name}.csv")

    orders, later = read("orders"), read("sales-next")
    later = later[(later["day"] >= orders["day"].min()) & (later["store"] != "Hull")]
    demand = later["units"].sum()
    assert demand < orders["q95"].sum() < 1.5 * demand
    for level in (orders, read("regions")):
        assert level["forecast"].sum() == pytest.approx(read("total")["forecast"].item())
    assert "Hull" in set(read("future")["store"])
