import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from serving import SALES
from support import cli, shop_sales, wait_until

import tuner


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

    assert api.post("/jobs/sales/forecast").status_code == 422  # the promotions are not known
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
