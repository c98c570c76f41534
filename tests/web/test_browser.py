"""From real audio, through a running gateway, to what an ecologist does in a browser."""

import csv
import json
import re
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.rigs import program, shared
from tools.harness import daemon, free_port, get, wait_until

QUIET = (
    *("--disable-gpu", "--disable-quic", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
)
PAGES = "Fleet", "Clusters", "Labels", "Search", "Evaluation", "Export"
LABEL = "=1+1 <img src=x onerror=alert(1)>"
ARU = "<b>pond"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        page, faults = browser.new_page(), []
        expect.set_options(timeout=60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on(
            "request",
            lambda r: (
                "//127.0.0.1:" in r.url
                or r.url.startswith(("data:", "blob:"))
                or faults.append(r.url)
            ),
        )
        yield page
        assert faults == []


def visit(page, name):
    tab = page.get_by_role("navigation").get_by_role("link", name=name)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")
    expect(page.locator("main[aria-busy]")).to_have_count(0)
    expect(page.locator(".chart:not(:has(svg))")).to_have_count(0)
    assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")


def clustered(port):
    status, body = get(port, "/api/v1/clusters")
    return status == 200 and json.loads(body)["clusters"]


def test_hear_label_search_and_export(page, tmp_path):
    clips, audio, port = shared("corpus/clips/esc10"), tmp_path / "audio" / ARU, free_port()
    audio.mkdir(parents=True)
    for row in csv.DictReader((clips / "labels.csv").read_text().splitlines()):
        if row["label"] in ("Dog bark", "Rooster"):
            source = clips / row["file"]
            (audio / source.name).write_bytes(source.read_bytes())
    options = "--encoder", "logmel", "--settle", 0, "--analyse-every", 5, "--http", port
    with daemon("run", audio.parent, "--data", tmp_path / "data", *options):
        wait_until(lambda: clustered(port), 300, 0.5)
        page.goto(f"http://127.0.0.1:{port}/")
        expect(page.get_by_role("cell", name=ARU, exact=True)).to_be_visible()

        visit(page, "Clusters")
        page.locator(".chips a").first.click()
        card = page.locator("#detail .card").first
        expect(card).to_be_focused()
        page.keyboard.press("Space")
        page.wait_for_function(
            "() => document.querySelector('audio').currentTime > 0.2", timeout=60_000
        )
        page.wait_for_function("() => document.querySelector('#detail img')?.naturalWidth > 100")

        page.keyboard.press("l")
        page.keyboard.type(f"{LABEL}\n")
        page.keyboard.press("y")
        expect(card.locator(".tag.heard")).to_have_text(LABEL)
        page.keyboard.press("n")  # on the next card, which was not played
        expect(page.locator("#detail .tag.spread.absent")).to_have_count(1)
        page.keyboard.press("u")
        expect(page.locator("#detail .tag")).to_have_count(1)
        page.keyboard.press("a")
        expect(page.locator("#detail .tag")).to_have_count(page.locator("#detail .card").count())
        spread = int(re.search(r"to (\d+) events", page.locator("#toast").inner_text())[1])

        page.get_by_label("Colour").select_option("label")
        expect(page.locator(".key")).to_contain_text(f"{LABEL} (spread)")
        card.get_by_role("link", name="More like this").click()
        expect(page.get_by_role("heading", name="Most like the first sound")).to_be_visible()
        expect(page.locator(".card")).to_have_count(13)
        page.locator("input[type=file]").set_input_files(source := min(audio.iterdir()))
        expect(page.get_by_role("heading", name=f"Most like {source.name}")).to_be_visible()
        assert source.name in page.locator(".card .about").first.get_attribute("title")

        for path in sorted(audio.iterdir())[1:]:
            path.unlink()
        page.get_by_label("Results").select_option("48")
        expect(page.get_by_text("Expired").first).to_be_visible()

        visit(page, "Export")
        page.get_by_label("Label", exact=True).first.select_option(LABEL)
        expect(page).to_have_url(re.compile("label="))
        expect(page.locator("main[aria-busy]")).to_have_count(0)
        with page.expect_download() as download:
            page.get_by_role("row", name=re.compile("^Events")).get_by_role("button").click()
        text = zipfile.ZipFile(download.value.path()).read("bittern-events.csv").decode()
        rows = [(row["heard"], row["spread"]) for row in csv.DictReader(text.splitlines())]
        assert sorted(rows) == [("", f"'{LABEL}")] * (spread - 1) + [(f"'{LABEL}", "")]

        page.set_viewport_size({"width": 375, "height": 700})
        for name in PAGES:
            visit(page, name)
            expect(page.locator("main section").first).to_be_visible()
