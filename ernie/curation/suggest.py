"""`ernie suggest`: the rows most worth labelling. Of the most uncertain, one from each cluster (Zhdanov, 2019)."""

import heapq
import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, tee
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ernie.curation.file_cell import file_cell
from ernie.curation.options import SuggestOptions
from ernie.inference.blend_folder import load_model
from ernie.inference.predictor import BasePredictor
from ernie.inference.writers import TABLES, check_output, write_answers
from ernie.linear.tfidf import Vocabulary
from ernie.runtime.logs import counted
from ernie.splits import near_duplicates
from ernie.tasks import Example, Prediction
from ernie.tasks.fields import Fields
from ernie.tasks.whole_text import WholeTextTask
from ernie.training.datasets import text_hash
from reader.records import read_records
from reader.terms import Words
from tokenization.errors import InputError

log = logging.getLogger(__name__)

CLUSTERED = 3  # times --count: the most uncertain so many are clustered
HELD = 10  # times --count: so many are held, since those near a labelled row drop out
DIMENSIONS = 100
EXCEL_CELL = 32_767


def suggest_rows(options: SuggestOptions, path: str) -> None:
    check_output(options.output, path, options.train_set)
    model = load_model(options)
    if not isinstance(model.task, WholeTextTask | Fields):
        raise InputError(
            f"--model {options.model}: it is for {model.task.name}. Give one for labels, a number or fields."
        )
    labelled = list(model.read(options.train_set, options.read_options, False)) if options.train_set else []
    ours, theirs = tee(_unlabelled(model, path, options, labelled))
    doubts = map(uncertainty, counted(model.stream(theirs, options.batch_size)))
    held = _most_uncertain(zip(doubts, ours, strict=True), HELD * options.count)
    examples = [example for _, example in held]
    chosen = [
        examples[index] for index in choose_rows(examples, np.array([one for one, _ in held]), options.count, labelled)
    ]
    if len(chosen) < options.count:
        log.warning("Only %d rows are unlabelled and no near-duplicate of another, so there are no more.", len(chosen))
    too_long = options.output.lower().endswith(TABLES) and any(len(one.text) > EXCEL_CELL for one in chosen)
    if only_names := too_long and chosen[0].file is not None:
        log.info("Some texts are too long for a spreadsheet's cell, so the rows only name their files.")
    elif too_long and options.output.lower().endswith("sv"):
        log.warning(
            "Excel cuts the texts that have over %s characters. Use another editor, or .jsonl.", f"{EXCEL_CELL:,}"
        )
    blanks = [field.name for field in model.task.schema] if isinstance(model.task, Fields) else ["label"]
    rows = (_row(one, only_names) | dict.fromkeys(blanks, "") | file_cell(one.file, options.output) for one in chosen)
    write_answers(rows, options.output)


def _most_uncertain(rows: Iterator[tuple[float, Example]], count: int) -> list[tuple[float, Example]]:
    """Without near-duplicates, of which one template can have thousands. Memory does not grow with the file."""
    held: list[tuple[float, Example]] = []
    floor = -1.0
    while more := list(islice((row for row in rows if row[0] > floor), count)):
        held = sorted(held + more, key=lambda row: -row[0])
        firsts = np.unique(near_duplicates([example for _, example in held]), return_index=True)[1]
        held = [held[index] for index in np.sort(firsts)[:count]]
        floor = held[-1][0] if len(held) == count else floor
    return held


def uncertainty(answer: Prediction) -> float:
    """From 0 to 1. A regression gives no probabilities, so its rows get a random one, and only variety counts."""
    if "fields" in answer:
        judged = (*(one for own in answer["fields"].values() for one in own), *answer["empty"].values())
        return float(np.mean([1 - abs(2 * one["probability"] - 1) for one in judged]))
    if "probabilities" not in answer:
        return float(np.random.default_rng(abs(hash(answer["value"]))).random())
    chances = answer["probabilities"].values()
    if "labels" in answer:
        return 1 - min(abs(2 * chance - 1) for chance in chances)
    first, second = heapq.nlargest(2, chances)
    return 1 - (first - second)


def choose_rows(examples: Sequence[Example], doubts: np.ndarray, count: int, labelled: Sequence[Example]) -> list[int]:
    """The indices of at most `count` examples, the most uncertain first."""
    order = np.argsort(-doubts, kind="stable")
    groups = near_duplicates([*labelled, *(examples[index] for index in order)])
    firsts = np.sort(np.unique(groups, return_index=True)[1]) - len(labelled)
    distinct = order[firsts[firsts >= 0]]
    if len(distinct) <= count:
        return distinct.tolist()
    points, pool = _points([examples[index] for index in distinct])[: CLUSTERED * count], distinct[: CLUSTERED * count]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of fewer distinct points than clusters
        centres = (
            KMeans(count, n_init=1, random_state=0).fit(points, sample_weight=doubts[pool] + 1e-6).cluster_centers_
        )
    free = np.ones(len(pool), bool)
    for centre in centres:
        free[np.where(free, points @ centre, -np.inf).argmax()] = False
    return pool[~free].tolist()


def _points(examples: Sequence[Example]) -> np.ndarray:
    """[N, dimensions] at unit length: the main directions of their TF-IDF."""
    words = Words.of(examples)
    counts = words.count("words", words.documents)
    features = Vocabulary.by_rarity(counts, 1).features(counts)
    directions, sizes, _ = randomized_svd(features, min(DIMENSIONS, *features.shape), random_state=0)
    return normalize(directions * sizes)


def _unlabelled(model: BasePredictor, path: str, options: SuggestOptions, labelled: list[Example]) -> Iterable[Example]:
    """Each text once. Rows that have a label join `labelled`."""
    read_options, seen = replace(options.read_options, preferred=model.columns), set(map(text_hash, labelled))
    before, has_fields = len(labelled), isinstance(model.task, Fields)
    if has_fields:  # other columns of the file are no labels
        read_options = replace(
            read_options,
            preferred={**model.columns, "label_column": ",".join(field.name for field in model.task.schema)},
        )

    def examples() -> Iterator[Example]:
        limit, found = options.max_eval_examples, False
        has_labels = False if Path(path).is_dir() else None  # an inbox's subfolders are no classes
        for record in read_records(
            path, read_options, labelled=has_labels, limit=limit, parse_label=_has_label, fields=has_fields
        ):
            example = Example.of_record(record, path, None)
            if any(record.label.values()) if isinstance(record.label, dict) else record.label:
                labelled.append(example)
            elif (key := text_hash(example)) not in seen:
                seen.add(key)
                found = True
                yield example
        if len(labelled) > before and not found:
            log.warning("%s: every row has a label already, so they are all taken as unlabelled.", path)
            rows, labelled[before:] = labelled[before:], []
            yield from rows
        elif not found:
            raise InputError(f"{path}: every row is in --train_set already. Give a file with new ones.")

    return examples()


def _has_label(cell: object) -> bool:
    return cell not in (None, []) and cell == cell and bool(str(cell).strip())  # NaN is not itself


def _row(example: Example, without_text: bool) -> dict[str, Any]:
    texts = ({} if without_text else {"text": example.text}) | ({"text_b": example.text_b} if example.text_b else {})
    return {"id": example.id, **texts}
