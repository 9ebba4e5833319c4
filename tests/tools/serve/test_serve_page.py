"""The server's page, in a browser."""

import re

import pytest
from attrs import evolve
from playwright.sync_api import expect

import dst_cl
from dst_cl import Schema, SlotSchema, Tracker
from serving import serving
from support import MODEL

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>東京</b>"
SLOT = "taxi-<i>time"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    schema = Schema({"taxi-people": SlotSchema(type="integer", description=MARKUP)})
    evolve(Tracker.load(MODEL), schema=schema).save(folder / "v1")
    dst_cl.rename_slots(folder / "v1", {"taxi-time": SLOT}, out=folder / "v2")
    with serving(folder / "v2", token="s3cret") as client:
        yield str(client.base_url)


@pytest.mark.parametrize("width", [1280, 360])
def test_a_conversation_beside_its_state(browser, address, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))

    def enter(field, text):
        page.fill(field, text)
        page.press(field, "Enter")

    def row(slot):
        return page.locator("#state tbody tr", has_text=slot).locator("th, td")

    page.goto(address)
    enter("#token", "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not the server's token")
    enter("#token", "s3cret")
    enter("#user", "Book a taxi seating 3.")
    page.fill("#system", "Where should the taxi go?")
    enter("#user", "To the market.")
    expect(row("destination")).to_contain_text(["taxi-destination new", "market", '"market"', "%"])
    expect(row("people")).to_have_text(["taxi-people", "3", "3", re.compile(r"\d%")])

    page.get_by_text("Set a value").click()
    for slot, value in (("taxi-people", "many"), (SLOT, MARKUP)):
        page.select_option("#slot", slot)
        enter("#value", value)
        expect(row(slot).nth(1)).to_contain_text(value)
    expect(row("people")).to_have_text(["taxi-people changed", "many3", "does not fit", "100%"])

    enter("#user", MARKUP + "x" * 200)
    expect(page.locator(".user").last).to_have_text(MARKUP + "x" * 200)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.locator("img, b, i").count() == 0
    for part in ("html", "aside", "#conversation"):
        assert page.locator(part).evaluate("each => each.scrollWidth <= each.clientWidth")

    page.locator(".turn").first.click()
    expect(page.locator("#state tbody th")).to_have_text(["taxi-people new"])
    page.get_by_text("Undo").click()
    expect(page.locator(".turn")).to_have_count(2)
    enter("#user", "a" * 10_001)
    expect(page.get_by_role("alert")).to_contain_text("at most 10000")
    expect(page.locator("#user")).to_have_value("a" * 10_001)
    page.get_by_text("Start again").click()
    expect(page.locator("#empty")).to_be_visible()
    assert all(each.startswith((address, "data:")) for each in requests)
    assert not faults
