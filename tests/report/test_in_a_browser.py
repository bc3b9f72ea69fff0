"""The page as Chromium lays it out."""

import html
import json
import os
import random
import re
import shutil
import subprocess

import pytest
from helpers import words
from toys import write_lines

import ernie

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
# A frame can be narrower than the browser's least window. What scrolls within its own box is no overflow.
PROBE = """<iframe style="width:WIDTHpx;height:800px" srcdoc="PAGE" onload="look(this.contentDocument)"></iframe>
<script>function look(page) {
  const width = page.documentElement.clientWidth, found = {page: page.documentElement.scrollWidth - width, broken: []};
  found.boxes = [...page.querySelectorAll('.scroll, article, .headlines > div')]
    .filter(e => e.scrollWidth > e.clientWidth + 1).length;
  for (const label of page.querySelectorAll('th bdi')) for (const node of label.childNodes) {
    for (const word of node.nodeType == 3 ? node.data.matchAll(/[A-Za-z]+/g) : []) {
      const range = page.createRange();
      range.setStart(node, word.index); range.setEnd(node, word.index + word[0].length);
      if (range.getClientRects().length > 1) found.broken.push(word[0]);
    }
  }
  document.title = JSON.stringify(found);
}</script>"""


def laid_out(page, width, folder):
    (folder / "probe.html").write_text(PROBE.replace("WIDTH", str(width)).replace("PAGE", html.escape(page)))
    quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    flags = ["--headless", *quiet.split(), "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}/profile"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [BROWSER, *flags, "--dump-dom", (folder / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search(r"<title>(\{.*?\})</title>", dom)[1]))


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
@pytest.mark.parametrize("classes", [2, 100])
def test_nothing_overflows_and_no_label_breaks_within_a_word(classes, tmp_path):
    generator, parts = random.Random(0), ["Administrative", "jurisdiction", "antidiscrimination", "of", "liability"]
    marks = [" ", "_", "/", "##"]
    names = [marks[n % 4].join([*generator.choices(parts, k=6), str(n)]) for n in range(classes)]
    rows = [
        {
            "id": "x" * 90,
            "text": words(generator, 400, n % classes, n % classes + 300) + "y" * 300,
            "label": names[n % classes],
        }
        for n in range(400)
    ]
    path = write_lines(tmp_path / "a.jsonl", rows)
    ernie.auto(train_set=path, checkpoints=tmp_path / "run", time_limit=1, dev_fraction=0.5, target_precision=0.9)
    page = (tmp_path / "run/report.html").read_text()
    assert all(
        part in page for part in ("Calibration", "against coverage", "Most often confused", "<mark>", "for TF-IDF")
    )
    assert ("Never predicted" in page) == (classes == 100)
    for width in (360, 1200):
        assert laid_out(page, width, tmp_path) == {"page": 0, "boxes": 0, "broken": []}
