"""A real `ernie review` process, and tabs of Chromium that show its page."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from playwright.sync_api import expect, sync_playwright

CHECKOUT = Path(__file__).parents[2]
PATIENCE_MS = 90_000  # only a failure waits this long
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "These tests need Chromium on PATH. `scripts/test.sh slow` installs it."
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


class Review:
    """The command, on a free port that it keeps when it is started again."""

    def __init__(self, source, output, *flags, encoder="none"):
        self.output, self.port = output, 0
        self.flags = ["--input", source, "--output", output, "--encoder", encoder, *flags]
        self.start()

    def start(self):
        command = [sys.executable, "-m", "ernie", "review", *map(str, self.flags), "--port", str(self.port)]
        environment = os.environ | {"PYTHONPATH": str(CHECKOUT)}
        self.process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().strip()
        assert self.address, "ernie review did not start"
        self.port = urlsplit(self.address).port

    def kill(self):
        """With no chance to tidy up, and its learner and jobs too."""
        if self.process.poll() is None:
            own = psutil.Process(self.process.pid)
            for process in (own, *own.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()
        self.process.stdout.close()

    def rows(self):
        lines = self.output.read_text(encoding="utf-8").split("\n") if self.output.exists() else []
        return [json.loads(line) for line in lines if line]

    def labels(self):
        return {row["id"]: row["label"] for row in self.rows()}


class Tab:
    """With its own storage, like another reviewer's. `faults` holds script errors and breaches of the page's policy."""

    def __init__(self, browser, review, before_loading=None, **settings):
        self.page = browser.new_context(**{"locale": "en-US", **settings}).new_page()
        self.page.set_default_timeout(PATIENCE_MS)
        self.faults = []
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text))
        if before_loading:
            before_loading(self.page)
        self.page.goto(review.address)
        self.settle()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    @property
    def name(self):
        """The id or file name of the document in hand."""
        return self["#document-name"].text_content()

    @property
    def chosen(self):
        """The ticked classes, as the page writes them."""
        return self[".choice:has(:checked) bdi"].all_text_contents()

    def settle(self):
        self.page.wait_for_function("() => !['busy', 'settling'].includes(document.body.dataset.state)")

    def await_proposal(self):
        self.page.wait_for_function("() => document.querySelector('#question:only-child')")
        self.settle()

    def press(self, *keys):
        """Each as a person would, after the page has answered the one before."""
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def search(self, text):
        self.press("/")
        self.page.keyboard.insert_text(text)

    def open_past(self, query):
        self.press("h")
        self["#history-query"].fill(query)
        expect(self["#history-list li"]).to_have_count(1)
        self["#history-list button"].click()
        self.settle()

    def drag_over(self, phrase):
        """Selects a phrase of the document with the mouse."""
        start, end = self.page.evaluate(_ENDS_OF_PHRASE, phrase)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()

    def shows(self, selector):
        """Whether the element is within the part of the document that is scrolled into sight."""
        box, pane = self[selector].first.bounding_box(), self["#document"].bounding_box()
        return pane["y"] <= box["y"] < pane["y"] + pane["height"] - 20


_ENDS_OF_PHRASE = """phrase => {
  getSelection().removeAllRanges();
  if (!find(phrase, true)) throw Error(`The page does not have ${phrase}`);
  const boxes = [...getSelection().getRangeAt(0).getClientRects()], [first, last] = [boxes[0], boxes.at(-1)];
  getSelection().removeAllRanges();
  return [[first.left + 1, first.top + first.height / 2], [last.right - 1, last.top + last.height / 2]];
}"""
