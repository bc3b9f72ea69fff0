"""The holdouts of released versions, which a stored run keeps. They know exact copies, but no near-duplicates."""

from collections import Counter, defaultdict

import numpy as np

Texts = dict[bytes, tuple[str, list[str]]]  # by its hash, each distinct text's stratum and labels


def hold_out(texts: Texts, fraction: float, seed: int) -> set[bytes]:
    chosen = choose_dev(texts, fraction, seed)
    return chosen | _top_up(texts, chosen, fraction)


def choose_dev(texts: Texts, fraction: float, seed: int) -> set[bytes]:
    """That share of each stratum's texts. Copies of a text stay together, and every stratum keeps one to train on."""
    strata: dict[str, list[bytes]] = defaultdict(list)
    for text, (name, _) in texts.items():
        strata[name].append(text)
    generator, chosen = np.random.default_rng(seed), set()
    for own in strata.values():
        count = min(round(fraction * len(own)), len(own) - 1)
        chosen |= {own[index] for index in generator.permutation(len(own))[:count]}
    return chosen


def _top_up(texts: Texts, held_out: set[bytes], fraction: float) -> set[bytes]:
    """What rounding left out of the share: much of it, where strata are small. Every label keeps a text to train on."""
    owed: dict[str, float] = defaultdict(float)
    for text, (stratum, _) in texts.items():
        owed[stratum] += fraction - (text in held_out)
    kept = sorted(texts.keys() - held_out, key=lambda text: (-round(owed[texts[text][0]], 6), text))
    left = Counter(label for text in kept for label in texts[text][1])
    missing, more = round(fraction * len(texts)) - len(held_out), set[bytes]()
    for text in kept:
        stratum, labels = texts[text]
        if len(more) < min(missing, len(kept) - 1) and owed[stratum] > 0 and all(left[label] > 1 for label in labels):
            more.add(text)
            owed[stratum] -= 1
            left.subtract(labels)
    return more
