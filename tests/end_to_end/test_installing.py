"""What a stranger does first: the README's commands, and installs from a wheel and from git."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import pytest
from support import shop_sales

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_readmes_commands_run(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    blocks = dict(re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "README.md").read_text(), re.S))
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    shell = run("bash", "-ec", blocks["sh"], cwd=tmp_path, env=os.environ | {"PATH": path})
    assert "Job weather: finished" in shell
    assert pd.read_csv(tmp_path / "forecast.csv").shape == (72, 12)
    assert "[72 rows x 12 columns]" in run(sys.executable, "-c", blocks["python"], cwd=tmp_path)


def test_every_link_in_the_docs_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        page.parent / target
        for page in pages
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    ]
    assert len(links) > 20
    assert [link for link in links if not link.exists()] == []


def test_the_shell_completes_commands_and_job_names(finished_job):
    def complete(*words):
        typed = {"COMP_WORDS": " ".join(["tuner", *words]), "COMP_CWORD": str(len(words))}
        typed |= {"_TUNER_COMPLETE": "bash_complete"}
        typed |= {"TUNER_WORKSPACE": str(finished_job.folder.workspace.path)}
        return run(sys.executable, "-m", "tuner", env=os.environ | typed).split()

    assert complete("expo") == ["plain,export"]
    assert complete("run", "--hori") == ["plain,--horizon"]
    assert "plain,shops" in complete("status", "sh")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs_a_job(tmp_path, source):
    """The dependencies come from this environment; tuner itself comes from the install."""
    unguarded = {name: value for name, value in os.environ.items() if name != "TUNER_TEST_OUTBOUND"}
    pip, requirement = [sys.executable, "-m", "pip", "--quiet"], f"git+file://{ROOT}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, requirement, env=unguarded)
        (requirement,) = tmp_path.glob("*.whl")
    run(*pip, "install", "--no-deps", "--target", tmp_path / "site", requirement, env=unguarded)
    shipped = {p.relative_to(tmp_path / "site") for p in (tmp_path / "site/tuner").rglob("*")}
    tracked = run("git", "ls-tree", "-r", "--name-only", "HEAD", "tuner", cwd=ROOT).split()
    assert set(map(Path, tracked)) <= shipped

    installed = os.environ | {"PYTHONPATH": f"{tmp_path / 'site'}:{os.environ['PYTHONPATH']}"}
    where = {"cwd": tmp_path, "env": installed}
    assert str(tmp_path) in run(
        sys.executable, "-c", "import tuner; print(tuner.__file__)", **where
    )
    shop_sales().to_csv(tmp_path / "sales.csv", index=False)
    options = ["--id=shop", "--target=sales", "--horizon=7", "--trials=1", "--json"]
    status = json.loads(run(tmp_path / "site/bin/tuner", "run", "sales.csv", *options, **where))
    assert [trial["state"] for trial in status["trials"]] == ["complete"]
