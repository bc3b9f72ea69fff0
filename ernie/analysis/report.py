"""From files to the report, as plain JSON values."""

import logging
from collections.abc import Sequence
from typing import Any

from ernie.analysis.columns import split_suggestions, unused_columns
from ernie.analysis.lengths import chosen_tokenizer
from ernie.analysis.options import CheckOptions
from ernie.analysis.survey import Survey
from ernie.tasks.whole_text import WholeTextTask
from tokenization.errors import InputError

log = logging.getLogger(__name__)


def check_files(paths: Sequence[str], options: CheckOptions) -> dict[str, Any]:
    if not paths:
        raise InputError("No file was chosen. Name some, the training file first: ernie check train.csv dev.csv")
    tokenizer = chosen_tokenizer(options)
    surveys: list[Survey] = []
    for path in paths:
        surveys.append(Survey(path, options, tokenizer, tuple(surveys)))
    files = [survey.summary() for survey in surveys]
    report = {"task": surveys[0].task.name, "tokens_estimated": tokenizer is None, "files": files}
    unused = unused_columns(paths[0], options) if paths[0] != "-" and not surveys[0].fields else {}
    suggestions = {"suggestions": list(split_suggestions(unused, options))}
    if not options.baseline_tokens or not issubclass(surveys[0].task, WholeTextTask):
        if options.group_column or options.time_column:
            log.warning("Without a baseline, --group_column and --time_column have no effect.")
        return report | {"baseline": None} | suggestions
    from ernie.analysis.baseline import score_baseline  # SciPy's solvers are slow to import

    varied = [name for name, cells in unused.items() if name.strip() and len(set(cells)) > 1]
    return report | {"baseline": score_baseline(surveys, options.baseline_tokens, options, varied)} | suggestions
