import io
import json
import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from serving import SALES, TINY, TOKEN
from support import cli, shop_sales, wait_until

import tuner
from tuner.views.rows import json_rows


@pytest.fixture(scope="module")
def events(server):
    """Runs the job `sales`, and gives what its stream sent."""
    answer = server.api.submit(name="sales", trials=2, known="promo")
    assert (answer.status_code, answer.headers["Location"]) == (201, "/jobs/sales")
    with server.api.stream("GET", "/jobs/sales/events") as stream:
        return [json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: ")]


def test_events_add_up_to_the_status_of_the_command_line(server, api, events):
    status = api.status("sales")
    assert status["state"] == events[-1]["state"] == "finished"
    assert "running" in {event["state"] for event in events}
    trials = {trial["number"]: trial for event in events for trial in event["trials"]}
    assert list(trials.values()) == status["trials"]
    assert len(trials) == 2
    local = cli("status", "sales", "--json", "--workspace", server.workspace)
    assert json.loads(local.stdout) == status


def test_the_downloaded_model_forecasts_as_the_service_does(server, api, events, tmp_path):
    (tmp_path / "model.zip").write_bytes(api.get("/jobs/sales/model").raise_for_status().content)
    shutil.unpack_archive(tmp_path / "model.zip", tmp_path / "model")
    model = tuner.load(tmp_path / "model")

    refused = api.post("/jobs/sales/forecast")  # the promotions are not known
    assert (refused.status_code, '"template": true' in refused.json()["detail"]) == (422, True)
    history = shop_sales(days=130).to_csv(index=False).encode()
    (tmp_path / "history.csv").write_bytes(history)
    request = {"history": api.upload(history)}
    template = api.post("/jobs/sales/forecast", json=request | {"template": True, "format": "csv"})
    future = pd.read_csv(io.BytesIO(template.content), dtype=str).assign(promo=1)
    future.to_csv(tmp_path / "future.csv", index=False)
    request["future"] = api.upload((tmp_path / "future.csv").read_bytes())
    served = pd.DataFrame(api.post("/jobs/sales/forecast", json=request).raise_for_status().json())

    expected = model.predict(tmp_path / "history.csv", tmp_path / "future.csv")
    assert set(served["shop"]) == {"007", "=1+1", "north"}
    assert served["day"].min().startswith("2024-05-10")
    pd.testing.assert_frame_equal(served.iloc[:, 2:], expected.iloc[:, 2:], check_dtype=False)
    wait_until(lambda: not any((server.workspace / "service" / "scratch").iterdir()))


def test_the_report_is_served_in_a_sandbox(api, events):
    report = api.get("/jobs/sales/report").raise_for_status()
    assert report.headers["Content-Type"].startswith("text/html")
    assert report.headers["Content-Security-Policy"].startswith("sandbox")
    assert "<html" in report.text


def test_check_answers_as_the_command_does_and_queues_nothing(api, tmp_path):
    before = api.get("/jobs").json()
    checked = api.post("/check", json=TINY | {"dataset": api.upload(), "no_prune": True})
    (tmp_path / "sales.csv").write_bytes(SALES)
    (tmp_path / "job.yaml").write_text(json.dumps(TINY | {"data": "sales.csv"}))
    assert checked.json() == json.loads(cli("check", tmp_path / "job.yaml", "--json").stdout)
    assert api.get("/jobs").json() == before


def test_the_command_line_fetches_the_report_past_a_proxy(server, events, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNER_TOKEN", TOKEN)
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))  # it refuses every connection
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        environment = os.environ | {"http_proxy": address, "no_proxy": "", "NO_PROXY": ""}
        arguments = ("sales", "--out", tmp_path / "report.html", "--server", server.url)
        cli("report", *arguments, env=environment)
    assert "Holdout forecasts" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_the_command_line_registers_through_the_service(server, api, events, monkeypatch):
    monkeypatch.setenv("TUNER_TOKEN", TOKEN)
    done = cli("export", "sales", "--register", "shops", "--server", server.url)
    assert "version 1.\nIt is the champion" in done.stdout
    again = api.post("/jobs/sales/register", json={"model": "shops"})
    assert again.status_code == 201
    assert (again.json()["version"], again.json()["champion"]) == (2, 1)
    assert api.post("/jobs/sales/register", json={"model": "a/b"}).status_code == 422


def test_json_rows_keep_small_numbers_zones_periods_and_gaps():
    frame = pd.DataFrame(
        {
            "shop": pd.Categorical([7, 7]),
            "time": pd.date_range("2024-01-01", periods=2, tz="Europe/Paris"),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "event": ["fair", None],
            "price": [None, 1.5],
            "forecast": [1.23456789e-13, 0.0],
        }
    )
    assert [list(row.values()) for row in json.loads(json_rows(frame))] == [
        [7, "2024-01-01T00:00:00+01:00", "2024-01", "fair", None, 1.23456789e-13],
        [7, "2024-01-02T00:00:00+01:00", "2024-02", None, 1.5, 0.0],
    ]


def test_a_name_belongs_to_its_request(api, events):
    again = api.submit(name="sales", trials=2, known="promo")
    assert (again.status_code, again.json()["state"]) == (200, "finished")
    assert api.submit(name="sales", trials=3).status_code == 409
    assert api.post("/jobs/sales/resume", json={"trials": 1}).status_code == 422
    assert api.get("/jobs/sales/model", params={"trial": 99}).status_code == 422


def test_the_queue_retries_pages_stops_and_deletes(api, events):
    api.submit(name="first", time_limit="1h").raise_for_status()
    wait_until(lambda: api.status("first")["state"] == "running")
    with ThreadPoolExecutor() as threads:
        keyed = list(threads.map(lambda _: api.submit({"Idempotency-Key": "k"}), range(3)))
    assert sorted(answer.status_code for answer in keyed) == [200, 200, 201]
    (second,) = {answer.json()["name"] for answer in keyed}
    assert api.submit({"Idempotency-Key": "k"}, seed=1).status_code == 422
    derived = {"dataset": api.upload(SALES), "from_job": "sales"}
    third = api.post("/jobs", json=derived).json()["name"]
    assert api.post("/jobs", json=derived).json()["name"] == third
    assert api.get(f"/jobs/{third}/plan").json()["spec"]["known"] == ["promo"]

    for full in (api.submit(name="fourth"), api.post("/jobs/sales/resume")):
        assert (full.status_code, "Retry-After" in full.headers) == (429, True)
    page = api.get("/jobs", params={"limit": 2})
    listed = page.json() + api.get(page.links["next"]["url"]).json()
    assert page.headers["X-Total-Count"] == "4"
    assert [(job["name"], job["state"]) for job in listed] == [
        (third, "queued"),
        (second, "queued"),
        ("first", "running"),
        ("sales", "finished"),
    ]
    assert api.delete("/jobs/first").status_code == 409
    assert api.get("/jobs/first/model").status_code == 409
    assert api.get(f"/jobs/{second}/report").status_code == 409

    for name in (third, second, "first"):
        assert api.post(f"/jobs/{name}/stop").json()["state"] == "stopped"
    assert api.delete(f"/jobs/{second}").status_code == 204
    assert api.get(f"/jobs/{second}").status_code == 404
    assert api.status(third)["elapsed"] == 0
