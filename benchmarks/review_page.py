"""How long the review page takes from Enter to the next document on the screen. Prints one JSON object.

Chromium shows the page of a real `ernie review`, whose learner refits after each decision. The time includes saving the
decision. One review is of a large pool of short documents, and another is of long contracts. Both are generated.

python benchmarks/review_page.py
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/review"))

import numpy as np
from browser import Review, Tab, chromium

from benchmarks.common import hardware, say

CLASSES = ["supply", "licence", "lease", "services", "employment", "loan", "insurance", "merger"]
SHORT_WORDS, CONTRACT_WORDS, VOCABULARY = 150, 100_000, 30_000
SENTENCE_WORDS, PARAGRAPH_WORDS, TELLING_SHARE = 15, 75, 0.03
# From the key's time stamp to a task that is queued in the frame that draws the document, and so runs after its paint.
STOPWATCH = """() => {
  let pressed;
  window.milliseconds = [];
  addEventListener("keydown", event => { pressed = event.timeStamp; }, true);
  const stop = () => milliseconds.push(performance.now() - pressed);
  new MutationObserver(() => requestAnimationFrame(() => setTimeout(stop)))
    .observe(document.querySelector("#document"), {attributeFilter: ["data-key"]});
}"""


def write_documents(path: Path, count: int, length: int) -> Path:
    """Made-up words by Zipf's law, and among them the name of the class, with which the id begins too."""
    generator, letters = np.random.default_rng(0), list("abcdefghilmnoprstuvw")
    vocabulary = np.array(["".join(generator.choice(letters, 3 + n % 6)) for n in range(VOCABULARY)], dtype=object)
    ends = np.full(length, " ", dtype=object)
    ends[SENTENCE_WORDS - 1 :: SENTENCE_WORDS], ends[PARAGRAPH_WORDS - 1 :: PARAGRAPH_WORDS] = ". ", ".\n\n"
    with path.open("w") as file:
        for number in range(count):
            name, words = CLASSES[number % len(CLASSES)], vocabulary[generator.zipf(1.2, length) % VOCABULARY]
            words[generator.random(length) < TELLING_SHARE] = name
            print(json.dumps({"id": f"{name}-{number}", "text": "".join(words + ends)}), file=file)
    return path


def measure(browser: Any, documents: int, length: int, presses: int, arguments: argparse.Namespace) -> dict[str, Any]:
    say(f"{documents:,} documents of {length:,} words")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "names.txt").write_text("\n".join(CLASSES))
        source = write_documents(folder / "input.jsonl", documents, length)
        flags = "--label_names", folder / "names.txt"
        review = Review(source, folder / "decisions.jsonl", *flags, encoder=arguments.encoder)
        try:
            tab = Tab(browser, review, viewport={"width": 1440, "height": 900})
            tab.page.set_default_timeout(0)
            tab.page.wait_for_selector("#learner[data-state]:not([data-state=starting])")
            tab.page.evaluate(STOPWATCH)
            for done in range(presses):
                tab.page.wait_for_timeout(1000 * arguments.pause)
                tab.press(str(1 + CLASSES.index(tab.name.split("-")[0])))
                tab.page.keyboard.press("Enter")
                tab.page.wait_for_function("done => milliseconds.length > done", arg=done, polling=100)
            times, learner = tab.page.evaluate("milliseconds"), tab["#learner"].text_content()
            assert len(review.rows()) == presses and not tab.faults
            tab.page.context.close()
        finally:
            review.kill()
    median, slow, most = np.percentile(times, [50, 95, 100]).round().tolist()
    return {
        "documents": documents,
        "words": length,
        "presses": presses,
        "milliseconds": {"median": median, "95th_percentile": slow, "most": most},
        "learner_at_the_end": learner,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pool", type=int, default=50_000, help="the short documents")
    parser.add_argument("--decisions", type=int, default=100, help="those of them that are decided")
    parser.add_argument("--contracts", type=int, default=20, help="the long documents that are opened")
    parser.add_argument("--pause", type=float, default=1.0, help="the seconds that the reviewer takes for a document")
    parser.add_argument("--encoder", default="none", help="as for `ernie review`")
    arguments = parser.parse_args()
    with chromium() as browser:
        pool = measure(browser, arguments.pool, SHORT_WORDS, arguments.decisions, arguments)
        contracts = measure(browser, arguments.contracts + 1, CONTRACT_WORDS, arguments.contracts, arguments)
    print(json.dumps({"hardware": hardware(), "next_document": pool, "contract": contracts}))


if __name__ == "__main__":
    main()
