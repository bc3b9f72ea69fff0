"""`ernie suggest`: the rows most worth labelling. Of the most uncertain, one from each cluster (Zhdanov, 2019)."""

import heapq
import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, tee
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import KMeans

from ernie.automl.budget import Budget
from ernie.automl.data import arrange
from ernie.automl.overview import pool_scores
from ernie.automl.problem import Problem
from ernie.automl.search import scratch_search
from ernie.automl.sources import guidance_of, read_sources
from ernie.curation.file_cell import file_cell
from ernie.curation.options import FIRST_DAY_SECONDS, SuggestOptions
from ernie.inference.blend_folder import load_model
from ernie.inference.writers import TABLES, check_output, write_answers
from ernie.linear.folds import covered
from ernie.linear.keywords import DIMENSIONS, main_directions  # noqa: F401 (a released name)
from ernie.runtime.logs import counted, showing_progress
from ernie.splits import near_duplicates
from ernie.tasks import Example, Prediction, Task
from ernie.tasks.fields import Fields
from ernie.tasks.whole_text import WholeTextTask
from ernie.training.datasets import text_hash
from reader.records import ReadOptions, read_records
from tokenization.errors import InputError

log = logging.getLogger(__name__)

CLUSTERED = 3  # times --count: the most uncertain so many are clustered
HELD = 10  # times --count: so many are held, since those near a labelled row drop out
EXCEL_CELL = 32_767


class _Doubt(NamedTuple):
    uncertainty: float
    example: Example
    proposed: Any  # the label, labels or number to confirm


def suggest_rows(options: SuggestOptions, path: str) -> None:
    check_output(options.output, path, options.train_set, options.label_names)
    labelled: list[Example] = []
    task, doubts = (_by_names if options.label_names else _by_model)(options, path, labelled)
    held = _most_uncertain(doubts, HELD * options.count)
    rows = choose_rows(
        [one.example for one in held], np.array([one.uncertainty for one in held]), options.count, labelled
    )
    chosen = [held[row].example for row in rows]
    if len(chosen) < options.count:
        log.warning("Only %d rows are unlabelled and no near-duplicate of another, so there are no more.", len(chosen))
    too_long = options.output.lower().endswith(TABLES) and any(len(one.text) > EXCEL_CELL for one in chosen)
    if only_names := too_long and chosen[0].file is not None:
        log.info("Some texts are too long for a spreadsheet's cell, so the rows only name their files.")
    elif too_long and options.output.lower().endswith("sv"):
        log.warning(
            "Excel cuts the texts that have over %s characters. Use another editor, or .jsonl.", f"{EXCEL_CELL:,}"
        )
    blanks = dict.fromkeys([field.name for field in task.schema] if isinstance(task, Fields) else ["label"], "")
    write_answers(
        (
            _row(example, only_names)
            | blanks
            | file_cell(example.file, options.output)
            | ({} if isinstance(task, Fields) else {"suggested": proposed})
            for _, example, proposed in map(held.__getitem__, rows)
        ),
        options.output,
    )


def _by_model(options: SuggestOptions, path: str, labelled: list[Example]) -> tuple[Task, Iterator[_Doubt]]:
    """The rows that have labels join `labelled`."""
    if not options.model:
        raise InputError("No model was chosen. Give --model or, if there is none yet, --label_names.")
    if options.time_limit or options.task:
        log.warning("--time_limit and --task have no effect with a trained model.")
    model = load_model(options)
    if not isinstance(model.task, WholeTextTask | Fields):
        raise InputError(
            f"--model {options.model}: it is for {model.task.name}. Give one for labels, a number or fields."
        )
    labelled += model.read(options.train_set, options.read_options, False) if options.train_set else []
    fields = [field.name for field in model.task.schema] if isinstance(model.task, Fields) else []
    ours, theirs = tee(_unlabelled(path, options, labelled, model.reading(options.read_options), fields))
    answers = zip(ours, counted(model.stream(theirs, options.batch_size)), strict=True)
    return model.task, (_Doubt(uncertainty(answer), example, _proposal(answer)) for example, answer in answers)


def _by_names(options: SuggestOptions, path: str, labelled: list[Example]) -> tuple[Task, Iterator[_Doubt]]:
    """Learns from the names, the rows and --train_set first. Without any label, a fair sample teaches most."""
    budget, flags = Budget(options.time_limit or FIRST_DAY_SECONDS), options.for_training
    with showing_progress(), budget.reading():
        task_class, examples, guidance = read_sources(flags, budget.limit)
        labelled += examples
        guidance = guidance_of(
            guidance.names, _unlabelled(path, options, labelled, options.read_options, []), examples, budget.limit
        )
    if len(labelled) > len(examples) and not options.train_set:
        log.warning("%s: the labels of its rows are not learnt from. Give those rows as --train_set.", path)
    if guidance.names and not guidance.pool:
        raise InputError(f"{path}: every row is a near-duplicate of a labelled one. Give a file with new ones.")
    if not guidance.names:
        raise InputError("--label_names is for classes of single texts. Train with `ernie auto`, and give --model.")
    problem = arrange(task_class, examples, flags, budget.limit, 0, guidance=guidance).problem
    assert isinstance(problem, Problem)
    problem = replace(problem, labels_suffice=False, scope_rate=0)  # only the learners that score the pool
    with showing_progress(), scratch_search(problem, budget) as search:
        blend = search.run().blend
        for note in (*guidance.notes, *search.notes):
            log.info("%s", note)
    scores, generator = np.asarray(pool_scores(problem, blend)), np.random.default_rng(0)
    answers = ((problem.pool[row], blend.task.prediction(scores[row])) for row in np.flatnonzero(covered(scores)))
    return blend.task, (
        _Doubt(uncertainty(answer) if examples else generator.random(), example, _proposal(answer))
        for example, answer in answers
    )


def _proposal(answer: Prediction) -> Any:
    return next((answer[key] for key in ("label", "labels", "value") if key in answer), None)


def _most_uncertain(rows: Iterator[_Doubt], count: int) -> list[_Doubt]:
    """Without near-duplicates, of which one template can have thousands. Memory does not grow with the file."""
    held: list[_Doubt] = []
    floor = -1.0
    while more := list(islice((row for row in rows if row.uncertainty > floor), count)):
        held = sorted(held + more, key=lambda row: -row.uncertainty)
        firsts = np.unique(near_duplicates([one.example for one in held]), return_index=True)[1]
        held = [held[index] for index in np.sort(firsts)[:count]]
        floor = held[-1].uncertainty if len(held) == count else floor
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
    points, pool = (
        main_directions([examples[index] for index in distinct])[: CLUSTERED * count],
        distinct[: CLUSTERED * count],
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of fewer distinct points than clusters
        centres = (
            KMeans(count, n_init=1, random_state=0).fit(points, sample_weight=doubts[pool] + 1e-6).cluster_centers_
        )
    free = np.ones(len(pool), bool)
    for centre in centres:
        free[np.where(free, points @ centre, -np.inf).argmax()] = False
    return pool[~free].tolist()


def _unlabelled(
    path: str, options: SuggestOptions, labelled: list[Example], read_options: ReadOptions, fields: list[str]
) -> Iterable[Example]:
    """Each text once. Rows that have a label join `labelled`."""
    if fields:  # other columns of the file are no labels
        read_options = replace(read_options, preferred={**read_options.preferred, "label_column": ",".join(fields)})
    seen, before = set(map(text_hash, labelled)), len(labelled)

    def examples() -> Iterator[Example]:
        limit, found = options.max_eval_examples, False
        has_labels = False if Path(path).is_dir() else None  # an inbox's subfolders are no classes
        for record in read_records(
            path, read_options, labelled=has_labels, limit=limit, parse_label=_has_label, fields=bool(fields)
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
    return {"id": example.id, **texts, **(example.cells or {})}
