"""For every task, a small generated file that a tiny model can learn. Some documents are several segments long."""

import json
import random

from helpers import tiny_flags, words

FILLER = (60, 64)


def filler(generator, most=30):
    return words(generator, generator.choice([1, 3, most]), *FILLER)


def classification(generator, n):
    return {"text_a": f"w{5 + n % 2}", "text_b": filler(generator), "label": "ab"[n % 2]}


def regression(generator, n):
    """No two texts are the same, as rounding would decide the rank of their answers."""
    return {"text": f"w{5 + n % 4} " * (2 + n) + f"w{40 + n}", "label": 100 + 10.5 * (n % 4)}


def multi_label(generator, n):
    labels = [name for bit, name in enumerate("abc") if n >> bit & 1]
    return {"text": f"w{5 + n % 8} " * generator.choice([2, 20]), "labels": labels}


def span_qa(generator, n):
    before, answer = filler(generator) + " ", "w10 w11" if n % 4 else ""
    answers = [{"text": answer, "answer_start": len(before)}] if answer else []
    return {"question": "w5", "context": f"{before}{answer} {filler(generator, 6)}", "answers": answers}


def token_labelling(generator, n):
    before, entity = filler(generator) + " ", ("w10 w11", "w12")[n % 2]
    spans = [{"start": len(before), "end": len(before + entity), "label": "XY"[n % 2]}]
    return {"text": f"{before}{entity} {filler(generator, 6)}", "spans": spans}


def intent_slot(generator, n):
    before = f"w{20 + n % 2} " * generator.choice([2, 18])
    return {"text": f"{before}w10 w11", "intent": "ab"[n % 2], "slots": [[len(before), len(before) + 7, "X"]]}


def punctuation(generator, n):
    return {
        "text": " ".join(f"W10 {filler(generator, 4)} {generator.choice(['w11.', 'w12?'])}" for _ in range(1 + n % 5))
    }


def multiple_choice(generator, n):
    """The right choice is the one from the context's topic, so neither alone tells."""
    choices = [f"w{10 + n % 2}", *[f"w{11 - n % 2}"] * (1 + n // 2 % 2)]
    generator.shuffle(choices)
    context = f"w{5 + n % 2} " * generator.choice([2, 14])
    return {"context": context, "question": "w60", "choices": choices, "answer": f"w{10 + n % 2}"}


def fields(generator, n):
    party = ("w10 w11", "w12")[n % 2] if n % 4 else ""
    return {"text": f"w{20 + n % 2} " * generator.choice([2, 18]) + f"{party} w60", "party": party, "risk": "ab"[n % 2]}


def pretraining(generator, n):
    return {"text": f"w{5 + n % 4} " * generator.choice([10, 24])}


ROWS = {
    make.__name__: make
    for make in (
        classification,
        regression,
        multi_label,
        span_qa,
        token_labelling,
        intent_slot,
        punctuation,
        multiple_choice,
        fields,
        pretraining,
    )
}


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def topics(count, classes=3, seed=0, length=24, signal=0.3):
    """Rows in which that share of the words, on average, are the class's own."""
    generator = random.Random(seed)

    def text(label):
        own = (generator.random() < signal for _ in range(length))
        return " ".join(words(generator, 1, *((5 + 4 * label, 9 + 4 * label) if one else (5, 128))) for one in own)

    return [{"id": f"d{seed}-{n}", "text": text(n % classes), "label": f"c{n % classes}"} for n in range(count)]


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def toy_flags(task, architecture, folder, **changes):
    generator = random.Random(0)
    path = write_lines(folder / f"{task}.jsonl", [ROWS[task](generator, n) for n in range(16)])
    flags = {"task": task, "batch_size": 8, "layer_decay_ratio": 1, "head_rate_ratio": 1, "checkpoints": folder / task}
    return tiny_flags(architecture, (path, path), folder, **flags | changes)


def assert_alike(ours, theirs, tolerance=1e-4):
    """Two answers, or lists of them: equal, apart from rounding in their numbers."""
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        keys = ours.keys() - {"n_best", "alternatives"}  # near ties may swap
        ours, theirs = ([side[key] for key in keys] for side in (ours, theirs))
    if isinstance(ours, list):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair, tolerance)
    else:
        assert abs(ours - theirs) <= tolerance * max(1, abs(ours)) if isinstance(ours, float) else ours == theirs
