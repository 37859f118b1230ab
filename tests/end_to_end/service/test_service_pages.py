import httpx
import pytest
from serving import SALES, TINY, TOKEN

from tuner.server.login import PROOF_HEADER

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def browser(server):
    """A client that has logged in, with its `proof`."""
    with httpx.Client(base_url=server.url, timeout=180) as client:
        answer = client.post("/login", headers={"Authorization": f"Bearer {TOKEN}"})
        assert {"HttpOnly", "SameSite=strict"} <= set(answer.headers["Set-Cookie"].split("; "))
        assert TOKEN not in answer.headers["Set-Cookie"] + answer.text
        client.proof = {PROOF_HEADER: answer.json()["proof"]}
        yield client


def test_a_stranger_sees_only_the_login(server):
    with httpx.Client(base_url=server.url) as stranger:
        for path in ("/", "/ui/new", "/ui/jobs/x", "/ui/jobs/x/findings", "/ui/jobs/x/mlflow"):
            assert "<h1>Log in</h1>" in stranger.get(path).raise_for_status().text
        assert stranger.get("/static/login.js").is_success
        assert stranger.post("/ui/preview").status_code == 401
        refused = stranger.post("/login", headers={"Authorization": "Bearer x", PROOF_HEADER: ""})
        assert (refused.status_code, "Set-Cookie" in refused.headers) == (401, False)
        assert refused.headers["WWW-Authenticate"] == "Bearer"  # Basic would open a dialog


def test_the_cookie_reads_and_only_acts_with_its_proof(browser):
    assert "<h1>Jobs</h1>" in browser.get("/").text
    assert browser.get("/jobs").is_success
    assert browser.get("/jobs", headers={"Sec-Fetch-Site": "same-site"}).status_code == 401
    for headers, status in (({}, 401), ({PROOF_HEADER: "guess"}, 401), (browser.proof, 404)):
        assert browser.post("/jobs/x/stop", headers=headers).status_code == status
    assert browser.post("/login", headers=browser.proof).status_code == 401
    browser.delete("/login")
    assert browser.get("/jobs").status_code == 401


@pytest.mark.parametrize("target", [MARKUP, "nothing"])
def test_a_preview_lists_the_columns_as_text_even_if_it_objects(api, browser, target):
    dataset = api.upload(SALES.replace(b"sales", MARKUP.encode()))
    request = TINY | {"dataset": dataset, "target": target}
    page = browser.post("/ui/preview", json=request, headers=browser.proof).raise_for_status().text
    assert ("<img" in page, 'data-column="&lt;img' in page) == (False, True)
    assert ("<svg" in page, "There is no column" in page) == (target == MARKUP, target != MARKUP)
