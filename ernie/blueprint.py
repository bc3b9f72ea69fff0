"""Everything about a model but its tensors, and how weights and flags decide it. Needs no Paddle."""

import logging
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from ernie.config import EncoderConfig
from ernie.options import ModelOptions
from ernie.tasks import TASKS, Task, task_from
from ernie.weights import Overrides, Weights
from reader.segments import Reading, Segmenter
from tokenization import Tokenizer
from tokenization.errors import InputError

log = logging.getLogger(__name__)

LONG_SEGMENT = 512  # the original's
SHORT_SEGMENT = 128  # see docs/results.md


@dataclass(frozen=True)
class Blueprint:
    config: EncoderConfig
    tokenizer: Tokenizer
    reading: Reading
    task: Task
    columns: dict[str, str]  # those that training was told to use, by flag name
    imported: bool  # another program fine-tuned it, or the model that it started from

    def settings(self) -> dict[str, Any]:
        """What a model folder stores beside the encoder's configuration."""
        return {
            "task": self.task.settings(),
            "reading": asdict(self.reading),
            "columns": self.columns,
            "imported": self.imported,
        }

    @property
    def segmenter(self) -> Segmenter:
        return Segmenter(self.reading, self.tokenizer)


def overrides_in(options: ModelOptions) -> Overrides:
    return Overrides(**{option.name: getattr(options, option.name) for option in fields(Overrides)})


def tokenizer_of(weights: Weights, source: str | Path) -> Tokenizer:
    if weights.tokenizer is None:
        raise InputError(f"{source}: the weights bring no vocabulary. Give theirs with --vocab_path.")
    return weights.tokenizer


def trained_task(weights: Weights) -> Task | None:
    """The task that the weights were fine-tuned for, if any."""
    if weights.layout != "ours":
        return next(filter(None, (task.of_foreign_head(weights) for task in TASKS.values())), None)
    try:
        Reading(**weights.settings["reading"])
        return task_from(weights.settings["task"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The model's config.json is damaged ({error}). Copy the model folder again.") from None


def keeps_original_defaults(weights: Weights) -> bool:
    """True of ERNIE-Doc, and of what another program fine-tuned. Defaults were measured for neither."""
    return weights.config.architecture == "ernie_doc" or _is_imported(weights)


def _is_imported(weights: Weights) -> bool:
    if weights.layout == "ours":
        return weights.settings.get("imported", False)
    trained = trained_task(weights)
    return trained is not None and trained.fine_tuned


def draw_up(weights: Weights, tokenizer: Tokenizer, task: Task, options: ModelOptions) -> Blueprint:
    """A flag wins over what the model was trained with, and that wins over the default."""
    config, trained = weights.config, trained_task(weights)
    usual = SHORT_SEGMENT if task.labels_one_text and not keeps_original_defaults(weights) else LONG_SEGMENT
    length = options.max_seq_len or min(usual, config.padded_length or config.max_position_embeddings)
    reading = Reading(length, overlap=length // 4 if task.per_token else 0)
    same_task = trained is not None and trained.name == task.name
    if same_task and weights.layout == "ours":
        reading = Reading(**weights.settings["reading"])
    elif same_task and task.fine_tuned and config.architecture == "ernie_doc":
        # The original fine-tuned it: on windows a memory apart, padded to a length that only the flag tells.
        reading = replace(reading, doc_stride=config.memory_len or None)
        config = replace(config, padded_length=min(length, config.max_position_embeddings))

    names = ("max_seq_len", "doc_stride", "overlap", "max_segments", "repeat_input", "eval_all")
    given = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    if options.overlap is not None:
        if options.doc_stride:
            raise InputError("--doc_stride and --overlap both place the segments. Give only one.")
        given["doc_stride"] = None
    if options.max_segments == 0:
        given["max_segments"] = None
    reading = replace(reading, **given, cls_last=config.architecture == "ernie_doc" and not task.per_token)
    config = _with_memory(config, options.memory_len, pretrained=bool(weights.tensors))
    _check(reading, config, tokenizer, options)
    return Blueprint(config, tokenizer, reading, task, weights.settings.get("columns", {}), _is_imported(weights))


def check_length(max_seq_len: int | None, config: EncoderConfig) -> None:
    limit = config.padded_length or config.max_position_embeddings
    if max_seq_len and max_seq_len > limit:
        raise InputError(
            f"--max_seq_len {max_seq_len}: this model's segments hold at most {limit} positions. Use {limit} "
            "or less; whole documents are read anyway, segment by segment."
        )


def _with_memory(config: EncoderConfig, memory_len: int | None, pretrained: bool) -> EncoderConfig:
    if memory_len is None:
        return config
    if config.architecture == "ernie_doc":
        rows = 2 * config.padded_length + memory_len
        if pretrained and rows > config.position_rows:
            most = config.position_rows - 2 * config.padded_length
            raise InputError(
                f"--memory_len {memory_len}: these weights know distances for at most {most}. Use that or less."
            )
        config = replace(config, position_rows=max(rows, config.position_rows))
    return replace(config, memory_len=memory_len)


def _check(reading: Reading, config: EncoderConfig, tokenizer: Tokenizer, options: ModelOptions) -> None:
    check_length(reading.max_seq_len, config)
    Segmenter(reading, tokenizer)
    room = reading.max_seq_len - 2
    if options.doc_stride and options.doc_stride > room:
        log.info("--doc_stride %d is more than a segment holds, so it is %d.", options.doc_stride, room)
    if reading.repeat_input and not config.memory_len:
        log.warning("--repeat_input has no effect without memory. Give --memory_len to use it.")
    if options.eval_all and not reading.repeat_input:
        log.warning("--eval_all has no effect without --repeat_input.")
