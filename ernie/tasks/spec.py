"""Everything about a model but its tensors, and how weights and flags decide it. Needs no Paddle."""

import logging
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from ernie.models.config import EncoderConfig
from ernie.models.families import family_of
from ernie.models.loading import Overrides, Weights
from ernie.options import ModelOptions
from ernie.tasks import TASKS, Task, task_from
from ernie.tasks.base import Readout
from reader.segments import SegmentConfig, Segmenter
from tokenization import Tokenizer
from tokenization.errors import InputError

log = logging.getLogger(__name__)

AnyTask = TypeVar("AnyTask", bound=Readout)

LONG_SEGMENT = 512  # the ERNIE-Doc release's
SHORT_SEGMENT = 128  # it learnt better than 512 from film reviews, and is faster


@dataclass(frozen=True)
class ModelSpec(Generic[AnyTask]):
    config: EncoderConfig
    tokenizer: Tokenizer
    reading: SegmentConfig
    task: AnyTask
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
        SegmentConfig(**weights.settings["reading"])
        return task_from(weights.settings["task"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The model's config.json is damaged ({error}). Copy the model folder again.") from None


def keeps_original_defaults(weights: Weights) -> bool:
    """True of ERNIE-Doc, and of what another program fine-tuned. Defaults were measured for neither."""
    return family_of(weights.config).keeps_release_defaults or _is_imported(weights)


def _is_imported(weights: Weights) -> bool:
    if weights.layout == "ours":
        return weights.settings.get("imported", False)
    trained = trained_task(weights)
    return trained is not None and trained.fine_tuned


def resolve(weights: Weights, tokenizer: Tokenizer, task: AnyTask, options: ModelOptions) -> ModelSpec[AnyTask]:
    """A flag wins over what the model was trained with, and that wins over the default."""
    config, family, trained = weights.config, family_of(weights.config), trained_task(weights)
    usual = SHORT_SEGMENT if task.labels_one_text and not keeps_original_defaults(weights) else LONG_SEGMENT
    length = options.max_seq_len or min(usual, config.max_segment_length)
    reading = SegmentConfig(length, overlap=length // 4 if task.per_token else 0)
    same_task = trained is not None and trained.name == task.name
    if same_task and weights.layout == "ours":
        reading = SegmentConfig(**weights.settings["reading"])
    elif same_task and task.fine_tuned:
        config, stride = family.as_fine_tuned(config, length)
        reading = replace(reading, doc_stride=stride)
    if weights.layout == "ours":  # whatever the task, the encoder has learnt to expect it
        reading = replace(reading, text_prefix=weights.settings["reading"].get("text_prefix"))

    names = ("max_seq_len", "doc_stride", "overlap", "max_segments", "repeat_input", "eval_all", "text_prefix")
    given = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    if options.overlap is not None:
        if options.doc_stride:
            raise InputError("--doc_stride and --overlap both place the segments. Give only one.")
        given["doc_stride"] = None
    if options.max_segments == 0:
        given["max_segments"] = None
    reading = replace(reading, **given, cls_last=family.cls_last and not task.per_token, has_cls=family.has_cls)
    if options.memory_len is not None:
        config = family.with_memory(config, options.memory_len, pretrained=bool(weights.tensors))
    _check(reading, config, tokenizer, options)
    return ModelSpec(config, tokenizer, reading, task, weights.settings.get("columns", {}), _is_imported(weights))


def check_length(max_seq_len: int | None, config: EncoderConfig) -> None:
    limit = config.max_segment_length
    if max_seq_len and max_seq_len > limit:
        raise InputError(
            f"--max_seq_len {max_seq_len}: this model's segments hold at most {limit} positions. Use {limit} "
            "or less; whole documents are read anyway, segment by segment."
        )


def _check(reading: SegmentConfig, config: EncoderConfig, tokenizer: Tokenizer, options: ModelOptions) -> None:
    check_length(reading.max_seq_len, config)
    room = Segmenter(reading, tokenizer).room()
    if options.doc_stride and options.doc_stride > room:
        log.info("--doc_stride %d is more than a segment holds, so it is %d.", options.doc_stride, room)
    if reading.repeat_input and not config.memory_len:
        log.warning("--repeat_input has no effect without memory. Give --memory_len to use it.")
    if options.eval_all and not reading.repeat_input:
        log.warning("--eval_all has no effect without --repeat_input.")
