import gzip
import io
import json
import os
import re
import socket
import stat
import time

import httpx
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from serving import SALES, TINY, TOKEN, Api, Server
from support import cli

from tuner.data import limits
from tuner.errors import InputError
from tuner.server.errors import handle_errors, in_fields, without_paths
from tuner.server.uploads import KEEP_SECONDS, Uploads
from tuner.store.folder import JobFolder, Workspace

JSON = {"Content-Type": "application/json"}


def test_every_route_but_health_needs_the_token(server, api):
    paths = api.get("/openapi.json").json()["paths"]
    routes = [(method, re.sub("{.*}", "x", path)) for path in paths for method in paths[path]]
    routes += [("get", "/docs"), ("get", "/openapi.json"), ("get", "/no-such-route")]
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Basic \xff="}):
        with httpx.Client(base_url=server.url, headers=headers) as stranger:
            for method, path in routes:
                expected = 200 if path == "/health" else 401
                assert stranger.request(method, path).status_code == expected, (method, path)


@pytest.mark.parametrize(("token", "status"), [("wrong", b"401"), (TOKEN, b"413")])
def test_token_and_size_are_checked_before_the_body_is_sent(server, token, status):
    head = (
        f"POST /datasets HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n"
        "Content-Type: multipart/form-data; boundary=x\r\nContent-Length: 999999999\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", int(server.port)), timeout=60) as connection:
        connection.sendall(head.encode())
        assert connection.recv(100).split()[1] == status


def test_a_browser_login_reads_the_docs_but_changes_nothing(server):
    with httpx.Client(base_url=server.url, auth=("anyone", TOKEN)) as browser:
        page = browser.get("/docs").raise_for_status().text
        assert "//" not in "".join(links := re.findall(r'(?:src|href)="(.*?)"', page))
        assert links
        assert all(browser.get(link).is_success for link in links)
        assert browser.post("/jobs/x/stop").status_code == 401


def test_bodies_without_a_declared_length_are_limited_too(api):
    head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
    multipart = {"Content-Type": "multipart/form-data; boundary=x"}
    upload = api.post("/datasets", content=iter([head, b"0" * 2**20]), headers=multipart)
    job = api.post("/jobs", content=iter([b" " * 300_000]), headers=JSON)
    assert (upload.status_code, job.status_code) == (413, 413)
    assert "1,048,576" in upload.text


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("horizon", None),
        ("horizon", 0),
        ("horizon", 5000),
        *((field, 10**19) for field in ("step", "window", "origins", "holdout", "seed")),
        ("trials", 10**6),
        ("target", "no such column"),
        ("name", "../outside"),
        ("name", "a\n"),
        ("dataset", "../../jobs"),
        ("dataset", "http://127.0.0.1/sales.csv"),
        ("dataset", "0" * 32),
        ("models", "mlp,mine.py"),
        ("models", ["json.tool"]),
        ("space", "space.yaml"),
        ("space", {"mlp": {"nothing": 1}}),
        ("space", {"informer": {"dropout": float("nan")}}),
        ("space", {"\ud800": {}}),
        ("space", json.loads('{"a":' * 20 + "1" + "}" * 20)),
        ("timezone", "dateutil/zone-file"),
        ("workers", 4000),
        ("ray_address", "127.0.0.1:1"),
        ("tracking_uri", "sqlite:///other.db"),
        ("workspace", "other"),
        ("trust_code", True),
    ],
)
def test_a_bad_option_is_named(server, api, field, value):
    body = {"dataset": api.upload()} | TINY | {field: value}
    before = Workspace(server.workspace).names()
    answer = api.post("/jobs", content=json.dumps(body), headers=JSON)
    assert answer.status_code == 422
    assert field in answer.json()["detail"]
    assert str(server.workspace) not in answer.text
    assert Workspace(server.workspace).names() == before


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"[" * 100_000], ids=len)
def test_a_body_that_is_not_a_json_object(api, body):
    answer = api.post("/jobs", content=body, headers=JSON)
    assert answer.status_code == 422
    assert answer.json()["detail"].startswith("body: ")


@pytest.mark.parametrize("filename", ["a.parquet", "a.xlsx", "a.zip", "a.csv.gz"])
def test_an_unreadable_file_shows_no_path(server, api, filename):
    answer = api.submit(dataset=api.upload(SALES, filename))
    assert answer.status_code == 422
    assert "Cannot read data." in answer.text
    assert server.workspace.parent.name not in answer.text


def test_an_unknown_job_shows_no_path(api):
    answer = api.get("/jobs/nobody")
    assert answer.status_code == 404
    assert answer.json() == {"detail": "there is no job named 'nobody' in the workspace"}
    assert api.delete("/jobs/%2E%2E").status_code == 404


def test_paths_are_cut_from_messages_but_other_slashes_stay(tmp_path):
    text = f"column 'km/h' in {tmp_path}/jobs/a/data.csv (log: '{os.__file__}')"
    assert without_paths(text, Workspace(tmp_path)) == "column 'km/h' in data.csv (log: 'os.py')"


def test_messages_name_fields_but_keep_users_text():
    text = "Column '--time' is blank: pass --date-order day-first (--id), not --verbose."
    assert in_fields(text) == (
        "Column '--time' is blank: pass `date_order` day-first (`id`), not --verbose."
    )


@pytest.mark.parametrize(("agent", "named"), [("curl/8", "`target`"), ("tuner/cli", "--target")])
def test_only_the_command_line_is_told_of_flags(api, agent, named):
    assert named in api.submit({"User-Agent": agent}, target="nothing").json()["detail"]


def test_numbers_that_would_overflow_are_named(api):
    huge = 10**19
    answers = [
        ("offset", api.get("/jobs", params={"offset": huge})),
        ("trial", api.get("/jobs/x/backtest", params={"trial": huge})),
        ("trial", api.post("/jobs/x/forecast", json={"trial": huge})),
        ("trial", api.post("/jobs/x/forecast", json={"trial": False})),
        ("over", api.post("/jobs/x/forecast", json={"over": huge})),
        ("trials", api.post("/jobs/x/resume", json={"trials": huge})),
    ]
    for field, answer in answers:
        assert (answer.status_code, answer.json()["detail"].split()[0]) == (422, field)


@pytest.mark.parametrize("use", [JobFolder.lock, JobFolder.state])
def test_a_job_that_is_deleted_under_a_request_is_unknown(tmp_path, use):
    app, workspace = FastAPI(), Workspace(tmp_path)
    handle_errors(app, workspace)
    app.post("/jobs/{name}/stop")(lambda name: use(JobFolder(workspace.jobs / name)))
    answer = TestClient(app).post("/jobs/gone/stop")
    assert (answer.status_code, answer.json()["detail"]) == (404, "job gone was deleted")


def test_uploads_are_named_by_content_and_can_be_deleted_or_expire(server, api):
    uploads, packed = server.workspace / "service" / "uploads", gzip.compress(SALES)
    first = api.upload(packed, "../../escape.CSV.GZ")
    assert api.upload(packed, "other.gz") == first != api.upload()
    assert [file.name for file in (uploads / first).iterdir()] == ["data.gz"]
    os.utime(uploads / first, (0, time.time() - KEEP_SECONDS - 1))
    second = api.upload(b"new", "no suffix")
    assert api.delete(f"/datasets/{second}").status_code == 204
    assert not {first, second} & {home.name for home in uploads.iterdir()}
    assert api.post("/datasets", files={"file": ("a.csv", b"")}).status_code == 422


@pytest.mark.parametrize("suffix", ["csv", "gz", "bz2", "xz", "zst", "zip"])
def test_a_file_that_unpacks_to_too_much_is_not_stored(tmp_path, monkeypatch, suffix):
    packed, uploads = tmp_path / f"a.{suffix}", Uploads(tmp_path / "uploads")
    if suffix == "zst":
        packed.write_bytes(pa.compress(SALES, "zstd", asbytes=True))
    else:
        pd.read_csv(io.BytesIO(SALES)).to_csv(packed)
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", len(SALES) // 2)
    with pytest.raises(InputError, match=f"a.{suffix}, unpacked"):
        uploads.add(io.BytesIO(packed.read_bytes()), packed.name)
    assert not list(uploads.folder.iterdir())
    monkeypatch.undo()
    assert uploads.add(io.BytesIO(packed.read_bytes()), packed.name).bytes


@pytest.mark.slow
def test_an_upload_that_unpacks_to_too_much_is_refused(tmp_path):
    with Server(tmp_path / "workspace") as server:
        packed = gzip.compress(b"0" * 2**24) * 80
        answer = server.api.post("/datasets", files={"file": ("a.csv.gz", packed)})
        assert answer.status_code == 422
        assert "unpacked" in answer.text


def test_defaults_are_loopback_a_private_token_and_one_service(tmp_path):
    with Server(tmp_path / "workspace", token="") as server:
        connections = psutil.Process(server.process.pid).net_connections()
        assert {connection.laddr.ip for connection in connections} == {"127.0.0.1"}
        file = server.workspace / "service" / "token"
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert file.read_text() not in server.log.read_text()
        with Api(server.url, file.read_text()) as owner:
            assert owner.get("/jobs").json() == []
        here = ("--workspace", server.workspace)
        environment = os.environ | {"TUNER_TOKEN": ""}
        assert "No jobs" in cli("jobs", "--server", server.url, *here, env=environment).stdout
        assert "another service" in cli("serve", "--port", 0, *here, expect=2).stderr
