"""The review page in Chromium, against the real command. What counts is what reaches the file of decisions."""

import csv
import random
import re
from contextlib import ExitStack

import pytest
from agreements import agreements
from exports import as_json_lines, saved
from pdfs import build_pdf, shown
from playwright.sync_api import expect
from review.browser import Review, Tab, chromium

import ernie
from ernie.automl.options import NO_CLASS

pytestmark = pytest.mark.slow

TOPICS = {
    "billing": "billing invoice refund charge payment receipt",
    "delivery": "delivery parcel courier tracking warehouse van",
    "login": "login password account locked reset code",
}
FILLER = "We wrote to you about this last week and would like to hear from somebody soon. "


def tickets(count):
    """Each id begins with the ticket's class."""
    generator, rows = random.Random(0), []
    for number, topic in zip(range(count), list(TOPICS) * count, strict=False):
        words = " ".join(generator.choices(TOPICS[topic].split(), k=12))
        rows.append({"id": f"{topic}-{number:03}", "text": f"Ticket {number} is about {topic}: {words}."})
    return rows


def digit_for(name):
    return str(1 + list(TOPICS).index(name.split("-")[0]))


def without_proposals(page):
    """So that no proposal arrives between a test's keys. The documents and everything else come as they are."""

    def strip(route):
        try:
            answer = route.fetch().json()
        except Exception:  # the server is down
            return route.abort()
        (answer.get("document") or answer)["proposal"] = None
        return route.fulfill(json=answer)

    page.route(re.compile(r"/api/(next|documents/\w+(/proposal)?)$"), strip)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def start(tmp_path):
    """Starts a review of those rows, or of that folder."""
    with ExitStack() as stack:

        def started(rows, names=TOPICS, *flags):
            source = saved(tmp_path, as_json_lines(rows), "input.jsonl") if isinstance(rows, list) else rows
            listed = saved(tmp_path, as_json_lines({"label": name} for name in names), "names.jsonl")
            (tmp_path / "out").mkdir()
            review = Review(source, tmp_path / "out/decisions.jsonl", "--label_names", listed, *flags)
            stack.callback(review.kill)
            return review

        yield started


@pytest.fixture
def open_tab(browser):
    tabs = []

    def opened(*arguments, **settings):
        tabs.append(Tab(browser, *arguments, **settings))
        return tabs[-1]

    yield opened
    for tab in tabs:
        tab.page.unroute_all(behavior="ignoreErrors")
        tab.page.context.close()
    assert not [fault for tab in tabs for fault in tab.faults]


def test_classes_are_decided_skipped_undone_and_changed_by_keyboard(start, open_tab):
    review = start(tickets(6))
    tab, seen = open_tab(review, without_proposals), []
    tab.press("Enter")
    expect(tab["#toast"]).to_contain_text("Choose an answer first")
    for keys in (["2", "Enter"], ["0", "Enter"], ["s"]):
        seen.append(tab.name)
        tab.press(*keys)
    seen.append(tab.name)
    tab.search("Press enquiries")
    tab.press("Enter", "Enter")
    assert review.labels() == {seen[0]: "delivery", seen[1]: NO_CLASS, seen[3]: "Press enquiries"}
    assert tab[".choice bdi"].all_text_contents() == [*TOPICS, "Press enquiries"]

    tab.press("3")
    seen.append(tab.name)
    tab.page.reload()
    tab.settle()
    assert (tab.name, tab.chosen) == (seen[4], ["login"])
    for earlier in (seen[3], seen[2], seen[1]):
        tab.press("u")
        assert tab.name == earlier
    assert review.labels() == {seen[0]: "delivery"}

    tab.open_past(seen[0])
    assert (tab.name, tab.chosen) == (seen[0], ["delivery"])
    tab.press("1", "Enter")
    assert review.labels() == {seen[0]: "billing"}
    tab.press("Control+z")
    assert review.labels() == {seen[0]: "delivery"}
    tab.press("u")
    assert review.labels() == {}

    tab.press(*"ssssss")
    expect(tab["#empty h2"]).to_have_text("This queue is finished")
    tab.page.get_by_role("button", name="Bring back 6 skipped documents").click()
    expect(tab["#viewer"]).to_be_visible()


def test_no_key_confirms_what_the_reviewer_has_not_seen(start, open_tab):
    review = start(tickets(30))
    tab = open_tab(review, without_proposals)
    first = tab.name
    tab.press("1")
    for state in ({"isComposing": True}, {"keyCode": 229}, {"repeat": True}):
        for key in ("Enter", "s", "2"):
            tab["#document"].dispatch_event("keydown", {"key": key, **state})
    tab.press("/")
    session = tab.page.context.new_cdp_session(tab.page)
    session.send("Input.imeSetComposition", {"text": "tui", "selectionStart": 3, "selectionEnd": 3})
    tab.press("Enter")
    expect(tab["#label-search"]).to_be_focused()
    session.send("Input.insertText", {"text": "退款"})
    tab.press("Escape")
    assert (tab.name, tab.chosen, review.labels()) == (first, ["billing"], {})

    held = []
    tab.page.route("**/decision", lambda route: held.append(route))
    for key in ("Enter", "Enter", "2", "s", "Enter"):
        tab.page.keyboard.press(key)
    tab.page.wait_for_timeout(200)
    assert (len(held), tab.name) == (1, first)
    held[0].continue_()
    tab.settle()
    assert tab.name != first
    assert review.labels() == {first: "billing"}

    # Enter is pressed in the very frame in which a late proposal appears.
    tab.page.evaluate("""() => new MutationObserver((_, observer) => {
        observer.disconnect();
        document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
        window.answer = document.querySelector("#toast").textContent;
    }).observe(document.querySelector("#editor"), {childList: true})""")
    tab.page.unroute_all(behavior="wait")
    tab.await_proposal()
    assert "has just changed" in tab.page.evaluate("answer")
    assert len(review.labels()) == 1
    second, (proposed,) = tab.name, tab.chosen
    tab.press("Enter")
    assert review.labels() == {first: "billing", second: proposed}


def test_several_labels_are_found_among_hundreds_on_a_chinese_tablet(start, open_tab):
    review = start(tickets(6), [*TOPICS, *(f"条款 {number}" for number in range(300))], "--task", "multi_label")
    tablet = {"viewport": {"width": 768, "height": 1024}, "has_touch": True, "is_mobile": True}
    tab = open_tab(review, without_proposals, locale="zh-CN", color_scheme="dark", **tablet)
    first = tab.name
    tab.press("1", "2", "3", "2")
    tab.search("287")
    tab.page.get_by_role("option", name="条款 287").tap()
    tab.page.get_by_role("button", name="确认").tap()
    tab.settle()
    second = tab.name
    tab.press("1", "0", "Enter")
    assert review.labels() == {first: ["billing", "login", "条款 287"], second: []}

    heights = tab["button:visible, select:visible, .choice"].evaluate_all("all => all.map(one => one.offsetHeight)")
    assert min(heights) >= 44
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 768
    tab["#language"].tap()
    expect(tab.page.get_by_role("group", name="Which labels apply?")).to_be_visible()
    names = "async name => Object.entries((await import(`/static/strings-${name}.js`)).default).map(([key]) => key)"
    assert tab.page.evaluate(names, "zh") == tab.page.evaluate(names, "en")


def test_a_hierarchy_shows_its_levels_and_a_long_document_opens_at_its_evidence(start, open_tab):
    paths = {"billing": "Money > billing", "delivery": "Goods > delivery", "login": "Money > login"}
    rows = [row | {"label": paths[row["id"].split("-")[0]]} for row in tickets(30)]
    text = "🙂" * 3000 + "\n" + FILLER * 1500 + (TOPICS["delivery"] + ". ") * 30 + FILLER * 500 + "The last words."
    review = start([*rows, {"id": "long", "text": text, "label": ""}], paths.values(), "--hierarchy_separator", " > ")
    tab = open_tab(review)
    tab.await_proposal()
    assert tab["#text"].text_content() == text
    assert "courier" in "".join(tab["mark.current"].all_text_contents())
    assert tab.shows("mark.current")
    assert tab[".levels bdi"].all_text_contents() == ["Goods", "delivery"]
    assert tab.chosen == ["Goods › delivery"]
    assert tab.page.evaluate("find('The last words.')")

    tab[".levels button"].first.click()
    assert tab["#matches bdi"].all_text_contents() == ["Goods › delivery"]
    tab["#label-search"].fill("Goods > returns")
    tab.press("Enter", "Enter")
    assert review.labels() == {"long": "Goods > returns"}


def test_fields_are_typed_selected_and_then_proposed(start, open_tab):
    rows = {row["id"]: row for row in agreements(14)}
    texts = [{"id": key, "text": f"🙂🙂 {row['text']}"} for key, row in rows.items()]
    review = start(texts, ["parties", "fee"], "--task", "fields")
    tab = open_tab(review, without_proposals)

    def truth():
        text = rows[tab.name]["text"]
        return list(re.search(r"between (\S+ INC\.) and (\S+ LLC)", text).groups()), re.search(r"\$\S+\.00", text)[0]

    parties, fee = truth()
    tab.page.get_by_role("textbox", name="parties").click()
    tab.drag_over(parties[0])
    tab.drag_over(parties[1])  # no box is active now, so this one waits to be told its field
    expect(tab["#selection-bar"]).to_be_visible()
    tab.press("Shift+Digit1", "2")
    tab.page.keyboard.type(fee)
    assert tab["mark"].all_text_contents() == [*parties, fee]
    tab.press("Enter", "Enter")
    assert [(row["parties"], row["fee"]) for row in review.rows()] == [(parties, [fee])]

    tab.press("u", "2", "Escape", "t", "ArrowRight", "ArrowRight", "Shift+ArrowRight")
    selected = tab.page.evaluate("getSelection().toString()").strip()
    tab.press("2")
    assert [box.input_value() for box in tab["textarea"].all()] == [*parties, selected]
    assert len(selected.split()) == 2

    for _ in range(9):
        parties, fee = truth()
        tab.press("0", "1")
        tab.page.keyboard.insert_text(parties[0])
        tab.press("Shift+Enter")
        tab.page.keyboard.insert_text(parties[1])
        tab.page.get_by_role("textbox", name="fee").fill(fee)
        tab.press("Control+Enter")
    expect(tab["#learner"]).to_contain_text("Learnt from")
    tab.page.unroute_all(behavior="wait")
    tab.await_proposal()
    box, fee = tab.page.get_by_role("textbox", name="fee"), truth()[1]
    box.click()
    assert fee.strip("$").removesuffix(".00") in tab["mark.current"].text_content()
    proposed = box.input_value()
    box.fill("a slip")
    tab.press("ArrowDown")
    assert box.input_value() == proposed
    box.fill("another slip")
    tab.page.get_by_title(f"Use {proposed} instead").click()
    tab.press("Enter")
    assert review.rows()[-1]["fee"] in (proposed, [proposed])
    assert len(review.rows()) == 10


def test_a_pdf_is_seen_as_its_pages_and_hostile_text_stays_text(start, open_tab, tmp_path):
    markup = "<img src=x onerror=alert(1)><b>bold"
    pages = shown(f"The invoice says {markup} and asks for a payment."), shown("The second page is about a refund.")
    saved(tmp_path, build_pdf(*pages), f"inbox/{markup}.pdf")
    review = start(tmp_path / "inbox", [f"{markup} class", "__proto__", "constructor"])
    tab = open_tab(review)
    tab.await_proposal()
    assert tab.name == f"{markup}.pdf"
    assert markup in tab["#text"].text_content()
    assert tab["#text [data-page]"].count() == 2

    tab.press("p")
    for number in (1, 2):
        picture = tab.page.get_by_role("img", name=f"Page {number}")
        picture.scroll_into_view_if_needed()
        tab.page.wait_for_function("picture => picture.naturalWidth > 500", arg=picture.element_handle())
    expect(tab["#text"]).to_be_hidden()
    tab.press("p", "?")
    tab["#reviewer"].fill(markup)
    tab.press("Escape", "2", "1", "Enter", "h")
    expect(tab["#history-list .value"]).to_have_text(f"{markup} class")
    expect(tab["#history-list small"]).to_contain_text(markup)
    assert tab["img[onerror], b:not(:empty)"].count() == 0
    assert [row["label"] for row in review.rows()] == [f"{markup} class"]


def test_an_answer_outlasts_a_kill_and_a_disk_that_refuses_it(start, open_tab, tmp_path):
    review = start(tickets(6))
    tab = open_tab(review, without_proposals)
    first = tab.name
    tab.press("1", "Enter")
    second = tab.name
    review.kill()
    expect(tab["#trouble"]).to_contain_text("not answering")
    tab.press("2")
    tab.page.keyboard.press("Enter")
    assert (tab.name, tab.chosen, review.labels()) == (second, ["delivery"], {first: "billing"})
    saved(tmp_path, as_json_lines(tickets(60)), "input.jsonl")  # which gives the documents other numbers
    review.start()
    tab.settle()
    expect(tab["#trouble"]).to_be_empty()
    assert review.labels() == {first: "billing", second: "delivery"}

    third, folder = tab.name, review.output.parent
    away = folder.rename(folder.with_name("away"))
    folder.touch()  # nothing can be written under a file, even by root
    tab.press("3")
    tab.page.keyboard.press("Enter")
    expect(tab["#trouble"]).to_contain_text("Not saved")
    assert (tab.name, tab.chosen) == (third, ["login"])
    folder.unlink()
    away.rename(folder)
    tab.settle()
    expect(tab["#trouble"]).to_be_empty()
    assert review.labels() == {first: "billing", second: "delivery", third: "login"}


def test_two_tabs_get_different_documents_and_the_reviewer_settles_a_conflict(start, open_tab):
    review = start(tickets(6))
    one, other = open_tab(review, without_proposals), open_tab(review, without_proposals)
    name = one.name
    assert other.name != name
    one.press("1", "Enter")
    for choice, mine, theirs, kept in [
        ("Keep this one", "3", "2", "delivery"),
        ("Replace it with mine", "3", "1", "login"),
    ]:
        one.open_past(name)
        other.open_past(name)
        other.press(theirs, "Enter")
        stored = review.labels()
        one.press(mine)
        one.page.keyboard.press("Enter")
        expect(one["#their-value"]).to_have_text(stored[name])
        one.page.keyboard.press("Enter")  # one too many chooses nothing
        expect(one.page.get_by_role("alertdialog")).to_be_visible()
        assert review.labels() == stored
        one.page.get_by_role("button", name=choice).click()
        one.settle()
        assert review.labels() == {name: kept}

    other.page.keyboard.press("u")  # an undo must not wipe out the newer decision either
    expect(other["#their-value"]).to_have_text("login")
    other.press("Escape")
    assert review.labels() == {name: "login"}

    one.open_past(name)
    other.open_past(name)
    one.press("1", "Enter")
    other.press("1", "Enter", "u")  # to agree, and take that back, leaves the first reviewer's decision
    assert review.labels() == {name: "billing"}


def test_decisions_become_a_score_a_model_and_a_sheet(start, open_tab):
    review = start(tickets(45), TOPICS, "--time_limit", 7)
    tab = open_tab(review, without_proposals)
    tab["#open-train"].click()
    tab["#start-train"].click()
    expect(tab["#train .outcome"]).to_contain_text("too few decisions")
    tab.press("Escape")
    for _ in range(24):
        tab.press(digit_for(tab.name), "Enter")
    expect(tab["#counts"]).to_have_text("24 of 45 decided")
    expect(tab["#score"]).to_contain_text("about 100% of documents right (likely 54% to 100%, checked on 6 random")

    tab["#open-train"].click()
    tab["#start-train"].click()
    expect(tab["#train progress"]).to_be_visible()
    with tab.page.context.expect_page() as opened:
        tab.page.get_by_role("link", name="Open the report").click()
    expect(opened.value.locator("h1")).to_contain_text("report")
    tab.press("Escape")

    tab["#open-sheet"].click()
    tab["#sheet-format"].select_option("csv")
    with tab.page.expect_download() as download:
        tab["#start-sheet"].click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["id"]: row["label"] for row in rows} == {row["id"]: row["id"].split("-")[0] for row in tickets(45)}


def test_a_doubtful_label_is_shown_beside_the_proposal(start, open_tab):
    rows = [row | {"label": row["id"].split("-")[0]} for row in tickets(90)]
    rows[0]["label"] = "login"
    review = start([*rows, {"id": "new", "text": FILLER, "label": ""}], TOPICS, "--time_limit", 7)
    tab = open_tab(review)
    tab["#queue"].select_option("doubtful")
    expect(tab["#empty h2"]).to_have_text("Working out this queue")
    expect(tab["#document-name"]).to_have_text("billing-000")
    tab.settle()
    assert tab.chosen == ["login"]  # Enter alone changes no label that a person gave
    expect(tab[".choice:has-text('Proposed') bdi"]).to_have_text("billing")
    tab.press("1", "Enter")
    assert review.labels() == {"billing-000": "billing"}


@pytest.mark.parametrize("task", ["classification", "multi_label"])
def test_what_a_model_did_not_accept_is_a_queue(task, start, open_tab, tmp_path):
    rows = [row | {"label": f"care > {row['id'].split('-')[0]}"} for row in tickets(240)]
    flags = {"hierarchy_separator": " > "} if task == "classification" else {}
    train = saved(tmp_path, as_json_lines(rows), "train.jsonl")
    ernie.auto(train_set=train, checkpoints=tmp_path / "run", task=task, time_limit=4, target_precision=0.8, **flags)
    inbox = [{"id": "odd", "text": "xqzt vbnm"}]
    review = start(inbox, [f"care > {name}" for name in TOPICS], "--model", tmp_path / "run/best")
    tab = open_tab(review)
    tab["#queue"].select_option("unaccepted")
    expect(tab["#document-name"]).to_have_text("odd")
    expect(tab["#document-tags"]).to_contain_text("Unlike the training documents")
    tab.settle()
    tab.press("0", "Enter")
    assert review.labels() == {"odd": NO_CLASS if task == "classification" else []}
    expect(tab["#empty h2"]).to_have_text("This queue is finished")
