import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import httpx
import psutil
import pytest
from inline import copy_of
from support import QUIET_BROWSER, cli, command, is_alive, wait_until


@contextmanager
def ui(folder):
    arguments = command("ui", folder.name, "--port", 0, "--workspace", folder.workspace.path)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip(), psutil.Process(process.pid)
        finally:
            process.kill()


def test_the_ui_is_one_local_process_without_the_assistant(finished_job, tmp_path):
    with ui(copy_of(finished_job, tmp_path)) as (url, launcher):
        (server,) = launcher.children(recursive=True)
        assert {c.laddr.ip for c in server.net_connections()} == {"127.0.0.1"}
        with httpx.Client(base_url=url.partition("#")[0], trust_env=False) as client:
            run = {"run_id": finished_job.status["mlflow"]["run_id"], "path": "report.html"}
            assert "Holdout forecasts" in client.get("/get-artifact", params=run).text
            assert client.get("/ajax-api/3.0/mlflow/assistant/config").status_code == 404
            assert client.get("/", headers={"Host": "other.example"}).status_code == 403
    wait_until(lambda: not is_alive(server))


@pytest.mark.skipif(os.geteuid() or not shutil.which("curl"), reason="runs curl as another user")
def test_the_ui_refuses_other_users(finished_job, tmp_path):
    with ui(copy_of(finished_job, tmp_path)) as (url, _):
        ask = ["curl", "-s", "--noproxy", "*", "-o", os.devnull, "-w", "%{http_code}"]
        for path in ("", "api/2.0/mlflow/experiments/get?experiment_id=0"):
            address = url.partition("#")[0] + path
            codes = [subprocess.check_output([*ask, address], user=user) for user in (0, 65534)]
            assert codes == [b"200", b"403"]


def test_a_taken_port_or_an_empty_workspace_is_bad_input(finished_job, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        home, port = finished_job.folder.workspace.path, taken.getsockname()[1]
        assert "port" in cli("ui", "--port", port, "--workspace", home, expect=2).stderr
    assert "no jobs" in cli("ui", cwd=tmp_path, expect=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_sees_the_best_trial_first_and_compares_trials(finished_job, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    trials = finished_job.leaderboard.dropna(subset="trial")
    with ui(copy_of(finished_job, tmp_path)) as (url, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET_BROWSER
        )
        page, requests = browser.new_page(viewport={"width": 1500, "height": 900}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        names = page.get_by_role("link", name=re.compile(r"^[a-z]+-\d+$"))
        expect(page.get_by_role("columnheader").get_by_text("score", exact=True)).to_be_visible()
        expect(names.first).to_have_text(trials["name"].iloc[0])
        expect(page.get_by_text("complete", exact=True)).to_have_count(len(trials))
        expect(page.get_by_text("MLflow Assistant")).to_be_hidden()
        page.screenshot(path=tmp_path / "runs.png")
        page.reload()
        expect(page.get_by_role("columnheader").get_by_text("score", exact=True)).to_be_visible()
        expect(names.first).to_have_text(trials["name"].iloc[0])

        for name in trials["name"][:3]:
            row = page.get_by_role("row").filter(
                has=page.get_by_role("link", name=name, exact=True)
            )
            row.get_by_role("checkbox").check()
        page.get_by_text("Compare", exact=True).click()
        expect(page.get_by_text("Comparing 3 Runs").first).to_be_visible()
        axes = page.locator(".axis-title")
        expect(axes.last).to_have_text("score")
        assert set(axes.all_text_contents()[:-1]) & set().union(*trials["params"][:3])
        expect(page.get_by_role("link", name="Runs", exact=True)).to_be_visible()
        page.screenshot(path=tmp_path / "compare.png")
    assert all(address.startswith((url.partition("#")[0], "blob:")) for address in requests)
