"""The server's page, in a browser."""

import re
from datetime import UTC, datetime

import pytest
from attrs import evolve
from playwright.sync_api import expect

import dst_cl
from clinic import registry
from dst_cl import Schema, SlotSchema, Tracker
from serving import metric, model_held, serving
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

    page.get_by_role("button", name="Show").first.click()
    expect(page.locator("#state tbody th")).to_have_text(["taxi-people new"])
    page.get_by_text("Undo").click()
    expect(page.locator(".turn")).to_have_count(2)
    enter("#user", "a" * 10_001)
    expect(page.get_by_role("alert")).to_contain_text("10,001 characters, and the limit is 10,000")
    page.get_by_role("button", name="Edit").click()
    expect(page.locator("#user")).to_have_value("a" * 10_001)
    page.get_by_text("Start again").click()
    expect(page.locator("#empty")).to_be_visible()
    page.close()
    assert all(each.startswith((address, "data:")) for each in requests)
    assert not faults


@pytest.fixture(scope="module")
def clinic(clinic_model):
    with serving(clinic_model, registry=registry()) as client:
        yield client


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport={"width": 360, "height": 640}, timezone_id="Asia/Tokyo")


@pytest.fixture
def phone(tab, clinic):
    faults = []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.goto(str(clinic.base_url))
    expect(tab.locator("#model")).to_contain_text("slots")
    yield tab
    tab.evaluate("sessionStorage.clear()")
    assert not faults


def say(page, *turns):
    for text in turns:
        page.fill("#user", text)
        page.press("#user", "Enter")


def test_calls_are_shown_with_what_they_lack_and_dates_count_from_their_turn(phone):
    calls = phone.locator(".call")
    phone.clock.set_fixed_time(datetime(2027, 3, 4, 14, 58, tzinfo=UTC))
    say(phone, "book day=tomorrow")
    expect(calls).to_have_text([re.compile(r"book.*open.*2027-03-05.*Lacks doctor")])
    phone.clock.set_fixed_time(datetime(2027, 3, 4, 15, 2, tzinfo=UTC))  # It is past midnight.
    say(phone, "Nice day", "book doctor=Lee room=dontcare ~0.4")
    expect(calls).to_have_text([re.compile(r"book.*ready.*2027-03-05.*Lee")])
    expect(phone.locator(".turn .unsure")).to_contain_text(["not understood", "unsure: book 40%"])
    expect(phone.locator("tr", has_text="book-room")).to_contain_text("any will do")
    phone.get_by_text("Mark as done").click()
    say(phone, "book day=tomorrow", "drop book")
    expect(calls).to_have_text([re.compile("done.*03-05"), re.compile("dropped.*03-06")])


def test_turns_wait_in_sight_and_outlast_a_silent_server(phone, clinic, monkeypatch):
    turns, sent = ["book people=1", "book people=2", "book people=3"], []
    phone.on("request", lambda request: sent.append(request.url))
    phone.evaluate("""() => {
        AbortSignal.timeout = () => (window.timer = new AbortController()).signal
    }""")
    with model_held(clinic, monkeypatch):
        say(phone, *turns[:2])
        expect(phone.locator("#waiting .turn")).to_contain_text(["waiting", "waiting"])
        phone.evaluate("timer.abort(new DOMException('', 'TimeoutError'))")
        expect(phone.get_by_role("alert")).to_contain_text("did not answer within 15 seconds")
        say(phone, turns[2])
        expect(phone.locator("#waiting .user")).to_have_text(turns)
        assert len(sent) == 1
    phone.get_by_text("Try again").click()
    expect(phone.locator("#turns .user")).to_have_text(turns)

    phone.route("**/v1/track", lambda route: route.abort())
    say(phone, "book people=4", "book people=6")
    phone.get_by_role("button", name="Edit").first.click()
    expect(phone.locator("#user")).to_have_value("book people=4")
    say(phone, "book people=5")
    expect(phone.get_by_role("alert")).to_contain_text("did not answer.")
    phone.unroute("**/v1/track")
    phone.reload()
    expect(phone.locator("#turns .user")).to_have_text([*turns, "book people=5", "book people=6"])


def test_neither_a_reload_nor_a_new_start_nor_a_second_press_loses_anything(phone):
    say(phone, "book doctor=Lee")
    phone.get_by_text("Set a value").click()
    phone.select_option("#slot", "book-people")
    phone.fill("#value", "4")
    for _ in range(2):
        phone.get_by_role("button", name="Set", exact=True).click()
        expect(phone.locator(".call")).to_contain_text('"people": 4')
    expect(phone.locator("#waiting .turn")).to_have_count(0)
    phone.get_by_role("button", name="Clear").click()
    expect(phone.locator(".call")).not_to_contain_text("people")
    phone.get_by_text("Start again").click()
    phone.reload()
    expect(phone.locator(".turn")).to_have_count(0)
    phone.get_by_text("Undo").click()
    phone.get_by_text("Undo").click()
    expect(phone.locator(".call")).to_contain_text('"people": 4')


def test_a_change_is_in_sight_and_a_sent_turn_can_be_selected(phone):
    say(phone, "book doctor=Lee day=friday people=2 room=north & send_letter to.zipCode=1 & hours")
    for said, slot in (("send_letter to.zipCode=2", "zipCode"), ("book day=monday", "book-day")):
        say(phone, said)
        expect(phone.locator("tr.changed", has_text=slot)).to_be_in_viewport(ratio=0.9)
    box = phone.locator(".user").last.bounding_box()
    middle = box["y"] + box["height"] / 2
    phone.mouse.move(box["x"] + 4, middle)
    phone.mouse.down()
    phone.mouse.move(box["x"] + box["width"] - 4, middle, steps=3)
    phone.mouse.up()
    assert phone.evaluate("getSelection().toString()") == "book day=monday"


def test_a_foreign_page_cannot_post(phone, clinic):
    refused = metric(clinic, "requests_total", route="/v1/track", status="403")
    phone.goto(f"http://localhost:{clinic.base_url.port}/healthz")
    options = {"method": "POST", "mode": "no-cors", "body": '{"turns": [{"user": "Hi"}]}'}
    phone.evaluate("given => fetch(...given)", [str(clinic.base_url.join("v1/track")), options])
    assert metric(clinic, "requests_total", route="/v1/track", status="403") == refused + 1
