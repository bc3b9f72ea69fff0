"""From flags to a model's spec, its starting tensors and its data. Every mistake shows here, before training."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import tokenization
from ernie.models.families import family_of
from ernie.models.loading import Weights, load_weights, random_weights
from ernie.options import IdleOptions, TaskOptions, TrainOptions
from ernie.splits.rows import splitter_for
from ernie.tasks import DEFAULT_TASK, Example, Task, task_named
from ernie.tasks.spec import ModelSpec, check_length, overrides_in, resolve, tokenizer_of, trained_task
from ernie.training.datasets import Dataset, warn_of_overlap
from ernie.training.hyperparameters import NEW_RUN, Began, Hyperparameters, head_init_for, hyperparameters_for
from ernie.training.new_labels import kept_labels, with_new_labels
from ernie.training.splitting import SPLIT_RULE, example_sources
from tokenization import Tokenizer
from tokenization.errors import InputError

log = logging.getLogger(__name__)

AnyOptions = TypeVar("AnyOptions", bound=TrainOptions)

STAGES = {"train": "do_train", "dev": "do_val", "test": "do_test"}
FAST_DEV_RUN = {"max_steps": 2, "batch_size": 2, "max_eval_examples": 8}


@dataclass(frozen=True)
class Prepared:
    spec: ModelSpec
    hyperparameters: Hyperparameters
    tensors: dict[str, np.ndarray]  # those to start from; empty for random weights
    source: str
    datasets: dict[str, Dataset]  # "train", "dev" and "test", where the run has them
    split_rule: int = SPLIT_RULE
    kept_labels: Sequence[int] = ()  # where a trained head has gained labels, those that it had


def settle(options: AnyOptions) -> AnyOptions:
    """Refuse flags that contradict each other, name those that do nothing, and drop the files not asked for."""
    changes: dict[str, Any] = {"model": options.model or options.init_pretraining_params}
    for stage, switch in STAGES.items():
        path, wanted = getattr(options, f"{stage}_set"), getattr(options, switch)
        if wanted and not path and not (stage == "dev" and options.dev_fraction):
            raise InputError(f"--{switch} true needs a file. Give --{stage}_set, or --{switch} false.")
        if wanted is False:
            changes |= {f"{stage}_set": None, **({"dev_fraction": None} if stage == "dev" else {})}
        elif path == "-":
            raise InputError(f"--{stage}_set -: training cannot read standard input. Save it as a file.")
        elif path and not Path(path).exists():
            raise InputError(f"--{stage}_set {path}: no such file. Check the path.")
    if options.init_pretraining_params not in (None, changes["model"]):
        raise InputError("--model and --init_pretraining_params are two names for one flag. Give only one.")
    if options.fast_dev_run:
        changes |= {name: min(getattr(options, name) or most, most) for name, most in FAST_DEV_RUN.items()}
    options = replace(options, **changes)
    if not (options.train_set or options.dev_set or options.test_set or getattr(options, "label_names", None)):
        raise InputError("There is nothing to do. Give --train_set, --dev_set or --test_set.")
    if options.dev_fraction and (options.dev_set or not options.train_set):
        raise InputError("--dev_fraction splits a dev set off --train_set. Give that, and no --dev_set.")
    if options.early_stopping_patience and not (options.dev_set or options.dev_fraction):
        raise InputError("--early_stopping_patience needs dev scores. Give --dev_set.")
    return options


def prepare(options: TrainOptions, split_rule: int = SPLIT_RULE, began: Began = NEW_RUN) -> Prepared:
    source, weights = _starting_weights(options)
    check_length(options.max_seq_len, weights.config)
    trained = trained_task(weights)
    task_class = task_named(options.task or (trained.name if trained and trained.fine_tuned else DEFAULT_TASK))
    name_idle_flags(options, task_class)
    if options.int8:
        log.warning("--int8 has no effect on training. Give it to `predict`, `eval` or `serve`.")
    if (options.group_column or options.time_column) and not options.dev_fraction:
        log.warning("Without --dev_fraction, --group_column and --time_column have no effect on the model.")
    held_out = options.train_set and (options.dev_set or options.dev_fraction)
    if options.target_precision and "target_precision" in task_class.flags and not held_out:
        raise InputError(
            "--target_precision is met on held-out data. Give --train_set, and --dev_set or --dev_fraction."
        )
    trained_columns = {} if options.train_set else weights.settings.get("columns", {})
    read_options = replace(options.read_options, preferred={**trained_columns, **options.read_options.preferred})
    sources = example_sources(task_class, options, read_options, split_rule)
    if weights.tokenizer is None and not weights.tensors and "train" in sources:
        weights.tokenizer = _learn_vocabulary(sources["train"](), weights, options)
    if began.version < 3 and weights.layout != "ours" and isinstance(weights.tokenizer, tokenization.FullTokenizer):
        weights.tokenizer = weights.tokenizer.splitting_symbols(False)
    tokenizer = tokenizer_of(weights, source)
    datasets = {
        stage: Dataset.load(stage, read, tokenizer, keep_text=stage != "train", offsets=task_class.needs_offsets)
        for stage, read in sources.items()
    }
    train = datasets.get("train")
    task, tensors = _task_and_tensors(task_class, trained, weights, train, options, source, began.version > 1)
    head_is_new = "head.classifier.weight" not in tensors
    kept = kept_labels(trained, task) if not head_is_new else []
    spec = with_dropout(resolve(weights, tokenizer, task, options), weights, options)
    if "train" in datasets:
        spec = replace(spec, columns=options.named_columns)
    if options.train_all and not spec.reading.repeat_input:
        log.warning("--train_all has no effect without --repeat_input.")
    for example in datasets["train"].examples if "train" in datasets else ():
        task.check(example)
    for stage in sorted(datasets.keys() - {"train"}):
        task.check_scored(f"{stage} set", datasets[stage].examples)
        if datasets[stage].labelled and split_rule > 2:
            datasets[stage] = replace(datasets[stage], groups=splitter_for(task_class, datasets[stage].examples).groups)
    for dataset in datasets.values():
        dataset.describe(spec)
    warn_of_overlap(datasets)
    head_init = head_init_for(weights, options, task, head_is_new or bool(kept), began)
    length, documents = spec.reading.max_seq_len, len(datasets.get("train", ()))
    hyperparameters = hyperparameters_for(weights, options, length, documents, task, head_init, began.version)
    return Prepared(spec, hyperparameters, tensors, source, datasets, split_rule, kept)


def name_idle_flags(options: TrainOptions, task: type[Task]) -> None:
    names = [option.name for option in (*fields(IdleOptions), *fields(TaskOptions)) if option.name not in task.flags]
    if idle := [f"--{name}" for name in names if getattr(options, name) is not None]:
        log.info("These flags have no effect: %s.", ", ".join(idle))


def _starting_weights(options: TrainOptions) -> tuple[str, Weights]:
    source = options.weights_source
    if options.init_checkpoint and options.model:
        log.info("--init_checkpoint supplies the weights, so --model has no effect.")
    if source is None:
        weights = random_weights(overrides_in(options))
        log.warning(
            "TRAINING FROM RANDOM WEIGHTS. No --model was given, so nothing is pretrained, and scores will be poor "
            "without a great deal of data."
        )
    else:
        weights = load_weights(source, overrides_in(options))
    log.info("Model: %s.", weights.summary())
    if options.verbose:
        for name, reason in weights.set_aside.items():
            log.info("Ignored %s: %s.", name, reason)
    return source or str(options.ernie_config_path), weights


def _learn_vocabulary(examples: Iterator[Example], weights: Weights, options: TrainOptions) -> Tokenizer:
    if options.tokenizer == "BPETokenizer":
        raise InputError("--tokenizer BPETokenizer needs its vocabulary. Give --vocab_path.")
    texts = (text for example in examples for text in (example.text, example.text_b) if text)
    learn = getattr(tokenization, options.tokenizer or "FullTokenizer").from_texts
    tokenizer = learn(texts, vocab_size=weights.config.vocab_size, do_lower_case=options.do_lower_case is not False)
    log.info(
        "No --vocab_path was given, so a vocabulary of %d was made from the training texts.",
        tokenizer.vocab_size,
    )
    return tokenizer


def _task_and_tensors(
    task_class: type[Task],
    trained: Task | None,
    weights: Weights,
    train: Dataset | None,
    options: TrainOptions,
    source: str,
    keep_rows: bool,
) -> tuple[Task, dict[str, np.ndarray]]:
    if train is None:
        if not isinstance(trained, task_class):
            raise InputError(
                f"{source}: these weights have no trained {task_class.name} head. Give --train_set to train one."
            )
        return trained.checked_against(options), weights.tensors
    task, head_fits = task_class.for_training(train.examples, trained, weights.config, options)
    if head_fits:
        log.info("The weights' head fits this data, and goes on learning.")
        return task, weights.tensors
    if keep_rows and (widened := with_new_labels(trained, task, train.examples, weights, options)):
        return widened
    if trained and trained.fine_tuned:
        log.warning("The weights' head was trained for another task or other labels, so a new one starts.")
    keep = ("encoder.", "head.pooler.")  # the pooler is pretrained with the encoder
    return task, {name: tensor for name, tensor in weights.tensors.items() if name.startswith(keep)}


def with_dropout(spec: ModelSpec, weights: Weights, options: TrainOptions) -> ModelSpec:
    config = spec.config
    if not family_of(config).keeps_release_defaults and weights.layout != "ours":
        config = replace(config, attention_probs_dropout_prob=0.0)  # it costs as much as a feed-forward layer
    for name in ("hidden_dropout_prob", "attention_probs_dropout_prob"):
        if getattr(options, name) is not None:
            config = replace(config, **{name: getattr(options, name)})
    return replace(spec, config=config)
