"""A user's way through the service's pages, in Chromium at the width of a phone."""

import shutil

import pandas as pd
import pytest
from serving import TOKEN, Server
from support import QUIET_BROWSER, shop_sales

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium"),
]

WIDTH = 390
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page(tmp_path):
    """At the front page. It must fail on no script, and ask nothing of another site."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=300_000)
    with Server(tmp_path / "workspace", "--workers", 1) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET_BROWSER
        )
        page, requests, faults = browser.new_page(viewport={"width": WIDTH, "height": 800}), [], []
        page.set_default_timeout(300_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.goto(server.url)
        yield page
    assert not faults
    assert all(address.removeprefix("blob:").startswith(server.url) for address in requests)


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.suggested_filename, pd.read_csv(download.value.path(), dtype=str)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= WIDTH


def test_from_an_upload_to_a_downloaded_forecast(page, tmp_path):
    from playwright.sync_api import expect

    shop_sales(days=120, shops=("007", MARKUP, "north")).to_csv(tmp_path / "a.csv", index=False)
    for token, heading in (("wrong", "Log in"), (TOKEN, "Jobs")):
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name=heading, exact=True)).to_be_visible()

    page.get_by_role("link", name="New job").click()
    page.get_by_label("Parquet file").set_input_files(tmp_path / "a.csv")
    expect(page.get_by_text("Cannot tell which column to forecast")).to_be_visible()
    page.get_by_label("Role of sales").select_option("target")
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    page.get_by_label("Role of promo").select_option("known")
    page.get_by_text("Options of the search").click()
    for name, value in {"horizon": 7, "name": "shops", "models": "mlp", "folds": 1}.items():
        page.locator(f"[name={name}]").fill(str(value))
    assert fits(page)
    page.get_by_role("button", name="Launch").click()

    expect(page.get_by_role("cell", name="seasonal_naive")).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    page.get_by_label("More time").fill("1s")
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("The forecast needs future values of promo")).to_be_visible()
    _, future = downloaded(page, "Download the rows to fill in")
    future.assign(promo=0).to_csv(tmp_path / "future.csv", index=False)
    page.get_by_label("Future values of promo").set_input_files(tmp_path / "future.csv")
    page.get_by_label("Find a series").fill("007")
    page.keyboard.press("Enter")
    expect(page.locator(".series b")).to_have_text(["007"])
    shown = float(page.locator(".series td").nth(1).text_content())
    expect(page.get_by_text("Average error")).to_be_visible()
    assert fits(page)

    name, forecast = downloaded(page, "Download the forecast")
    assert (name, len(forecast)) == ("shops-forecast.csv", 21)
    assert float(forecast.query("shop == '007'")["forecast"].iloc[0]) == pytest.approx(shown, 0.01)
    page.get_by_role("link", name="Report").click()
    expect(page.get_by_role("heading", name="Holdout forecasts")).to_be_visible()
    assert fits(page)
