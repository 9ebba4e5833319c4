"""The report's page, in a browser."""

import json
from xml.etree import ElementTree

import pytest
from attrs import evolve

import dst_cl
from fakes import RUN, fake

MARKUP = "<script>document.title='run'</script><img src=x.png> $5_$ & 東京"
TASK, SLOT = "_<b>$x^$", "_<b>$x^$-</text>東"


def dialogue(task, slot, number, split):
    value = f"{MARKUP} {split}"  # No test value is ever said or taught, so each is missed.
    turns = [{"system": MARKUP, "user": f"{MARKUP} {number}", "state": {slot: value}}]
    return {"id": f"<i>{task}{split}{number}", "task": task, "split": split, "turns": turns}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    records = [
        dialogue(task, slot, number, split)
        for task, slot in ((TASK, SLOT), ("taxi", "taxi-to"))
        for split in ("train", "dev", "test")
        for number in range(2)
    ]
    (folder / "d.jsonl").write_text("\n".join(map(json.dumps, records)))
    for method in ("finetune", "emr"):
        for seed in (0, 1):
            dst_cl.run(
                config={"backbone": {"name": "trade", "width": 8}, "epochs": 1, "device": "cpu"},
                data=folder / "d.jsonl",
                method=method,
                seed=seed,
                out=folder / f"{method}-{seed}",
                progress=False,
            )
    (folder / "d.jsonl").unlink()
    dst_cl.report(folder, plots=folder / "plots")
    return folder


def test_each_plot_is_also_a_valid_file(folder):
    plots = {path.stem: ElementTree.parse(path) for path in (folder / "plots").iterdir()}
    own = [f"{number}-{kind}" for number in (1, 2) for kind in ("matrix", "errors", "similarity")]
    assert {*plots} == {f"1-{n}" for n in ("steps", "differences", "forgetting", "time", *own)}
    assert TASK in [*plots["1-1-matrix"].getroot().itertext()]
    assert SLOT in [*plots["1-1-errors"].getroot().itertext()]


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_stands_alone_fits_and_keeps_text_as_text(folder, browser, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    address = (folder / "report.html").as_uri()
    page.goto(address)
    page.get_by_text("emr", exact=True).last.click()
    assert page.locator(".wrong").first.is_visible()
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")

    assert [each for each in requests if not each.startswith("data:")] == [address]
    assert not complaints
    assert page.locator("script, img").count() == 0
    wrong = page.locator(".wrong").first
    assert f"User {MARKUP} 0" in wrong.inner_text()
    assert wrong.locator(".gold").inner_text() == f"{MARKUP} test"
    assert f"System {MARKUP}" in page.locator(".memory").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    boxes = [plot.bounding_box() for plot in page.locator("figure svg").all()]
    assert len(boxes) == 10
    assert all(box["width"] > 100 and box["height"] > 40 for box in boxes)


def test_paper_holds_every_column_and_matrix(browser):
    real, tasks = dst_cl.Results.load(RUN), [f"restaurants_{n}-events_{n}" for n in range(15)]
    steps = [
        evolve(real.steps[0], task=task, per_task=dict.fromkeys(tasks[:count], 99.0 - count))
        for count, task in enumerate(tasks, 1)
    ]
    for method in ("a", "b"):
        scores = dict.fromkeys(tasks, real.scores)
        fake(f"runs/{method}", method=method, steps=steps, task_scores=scores)
    summary = dst_cl.report("runs", metrics="whole_jga,task_jga")
    page = browser.new_page(viewport={"width": 700, "height": 1000})  # A4, within its margins.
    page.goto(summary.report.absolute().as_uri())
    page.emulate_media(media="print")
    assert page.locator("figure:visible", has_text="After learning").count() == 2
    assert all(page.locator("th:visible", has_text=task).count() == 2 for task in tasks)
    boxes = [each.bounding_box() for each in page.locator(":is(table, svg):visible").all()]
    assert max(box["x"] + box["width"] for box in boxes) <= 700
