"""The end of a search: scores from documents that chose nothing, the table of candidates, and the report."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.candidates import BASELINE
from ernie.automl.data import rough_words
from ernie.automl.search import Search
from ernie.inference.blend import Blend
from ernie.inference.blend_folder import open_blend
from ernie.inference.writers import write_answers
from ernie.linear.baseline import Baseline
from ernie.linear.comparison import announce, compare
from ernie.linear.word_model import WordModel
from ernie.options import LoadOptions
from ernie.report import Report, Split, read_history, write_report
from ernie.runtime.logs import progress_bar
from ernie.tasks import Example, Prediction
from ernie.tasks.labelling import LabellingTask
from ernie.training.progress import in_words

log = logging.getLogger(__name__)

LEAST_SCORED, LEAST_SCORED_WORDS = 100, 30_000  # whichever comes first, however late it is
OVERTIME = 0.04  # of the limit, before scoring stops


def conclude(search: Search) -> dict[str, Any]:
    """Writes predictions and the report, and returns what metrics.json holds."""
    data, choice, folder, options = search.data, search.choice, search.folder, search.options
    devices = {name: getattr(options, name) for name in ("device", "use_cuda", "max_batch_tokens")}
    blend, task = open_blend(folder.best, LoadOptions(**devices)), choice.task
    scored: dict[str, tuple[list[Example], list[Prediction]]] = {}
    if back := data.examples[data.known :]:
        scored["dev"] = (
            back,
            [{"id": one.id, **task.prediction(row)} for one, row in zip(back, choice.unseen, strict=True)],
        )
    for done, (stage, examples) in enumerate(data.given.items()):
        scored[stage] = _answer_in_time(blend, examples, search.budget, 1 / (len(data.given) - done))
        if (count := len(scored[stage][0])) < len(examples):
            search.notes.append(
                f"There was time for a random {count:,} of the {len(examples):,} {stage} documents; `ernie eval` and "
                "`ernie predict` take all."
            )
    if not scored:
        search.notes.append("No documents were held back, so only the scores that chose the model are known.")

    rival = search.candidates[BASELINE]
    assert isinstance(rival.member, WordModel)
    baseline = Baseline(data.task, rival.member, rival.held_out, data.targets[data.rows])
    splits = [_split(stage, blend, examples, answers, baseline) for stage, (examples, answers) in scored.items()]
    for split, (_, answers) in zip(splits, scored.values(), strict=True):
        write_answers(answers, str(folder.path / f"{split.name}_predictions.jsonl"))
        search.event_log.note("result", 0, split=split.name, **split.metrics)
    search.event_log.note("end", 0, best_step=0)

    table = search.table()
    settings = {"Search": {"time limit": search.budget.limit, "documents": len(data.examples)}, "Task": task.settings()}
    report = Report("ernie auto", task.main_metric, read_history(folder.events), splits, settings)
    write_report(replace(report, candidates=table, notes=search.notes), folder.path / "report.html")
    _tell(search, table, splits)
    comparisons = {split.name: split.comparison for split in splits if split.comparison}
    metrics: dict[str, Any] = {split.name: split.metrics for split in splits}
    return metrics | ({"baselines": comparisons} if comparisons else {}) | {"candidates": table}


def _answer_in_time(
    blend: Blend, examples: list[Example], budget: Budget, share: float
) -> tuple[list[Example], list[Prediction]]:
    """All of them, or as large a random sample as that share of the time left allows; in their order."""
    order, found = np.random.default_rng(0).permutation(len(examples)), {}
    words, deadline = 0, budget.spent + share * ((1 + OVERTIME) * budget.limit - budget.spent)
    with progress_bar("Scoring", len(examples), "documents") as advance:
        for index, answer in zip(order, blend.stream(examples[index] for index in order), strict=True):
            found[index] = answer
            advance(1)
            words += rough_words(examples[index])
            if (len(found) >= LEAST_SCORED or words >= LEAST_SCORED_WORDS) and budget.spent > deadline:
                break
    return [examples[index] for index in sorted(found)], [found[index] for index in sorted(found)]


def _split(stage: str, blend: Blend, examples: list[Example], answers: list[Prediction], baseline: Baseline) -> Split:
    task, labelled = blend.task, examples[0].label is not None
    metrics = {"documents": len(examples), **(task.metrics(examples, answers) if labelled else {})}
    results = list(map(task.judge, examples, answers)) if labelled else []
    comparison = compare((task, answers), examples, baseline) if labelled else None
    explain: Callable[..., Any] = partial(_explain, blend, dict(zip(map(id, examples), answers, strict=True)))
    return Split(
        stage,
        task,
        metrics,
        examples,
        np.array(list(map(rough_words, examples))),
        results,
        explain,
        comparison,
        answers,
    )


def _explain(blend: Blend, answers: dict[int, Prediction], examples: list[Example]) -> list[Prediction]:
    """The answers that were scored: the blend has since learnt from the documents that were held back."""
    return blend.explain(examples, [answers[id(example)] for example in examples])


def _tell(search: Search, table: list[dict[str, Any]], splits: list[Split]) -> None:
    width, metric = max(len(row["title"]) for row in table), search.data.task.main_metric
    lines = [f"{'Candidate':<{width}}  {metric:>9}  documents  seconds  share"]
    for row in table:
        share = f"{row['share']:.0%}" if row["share"] else "" if row["name"] in (BASELINE, "blend") else "dropped"
        figures = f"{row['score']:>9.4f}  {row['documents']:>9,}  {row['seconds']:>7.0f}"
        lines.append(f"{row['title']:<{width}}  {figures}  {share}".rstrip())
    log.info("\n%s\nThese scores are cross-validated, and chose the shares.\n", "\n".join(lines))
    for note in search.notes:
        log.warning("%s", note)
    if search.notes:
        log.info("To search again with another --time_limit, give --overwrite true or another --checkpoints.")
    log.info("The model is in %s, and the report in %s.", search.folder.best, search.folder.path / "report.html")
    if isinstance(search.choice.task, LabellingTask):
        search.choice.task.announce_acceptance()
    for split in splits:
        log.info("%s: %s", split.name, in_words(split.metrics))
        if split.comparison:
            announce(split.name, split.comparison, searched=True)
