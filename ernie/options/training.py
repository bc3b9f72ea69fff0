"""The flags of `ernie train`."""

from dataclasses import KW_ONLY, dataclass, replace

from ernie.options.base import BY_MODEL, Options, flag, setting
from ernie.options.common import FileOptions, LoadOptions, PrecisionOptions, SplitOptions
from reader.options import ReadOptions

FIELD_TYPES = "For --task fields, such as total=number,term=duration; also text, date and choice. Default: inferred."


@dataclass(frozen=True)
class DataOptions(Options):
    """Data and task"""

    task: str | None = flag(
        None,
        "What to learn; see docs/tasks.md. By default `auto` infers it from the labels, and `train` takes a fine-tuned "
        "model's own, else classification.",
    )
    train_set: str | None = flag(None, "The file to train on.")
    dev_set: str | None = flag(
        None, "A labelled file to score. `train` also chooses its best step and its thresholds by it."
    )
    test_set: str | None = flag(None, "The file that the best model is scored on, once. It may lack labels.")
    do_train: bool | None = flag(None, "Default: true when --train_set is given.")
    do_val: bool | None = flag(None, "With false there is no dev set, and `auto` holds no documents out.")
    do_test: bool | None = flag(None, "Default: true when --test_set is given.")
    dev_fraction: float | None = flag(
        None, "Hold out this share of the training file as the dev set.", above=0, below=1
    )
    max_train_examples: int | None = flag(None, "Use the first N rows of the training file.", least=1)
    max_eval_examples: int | None = flag(None, "Use the first N rows of the dev and test files.", least=1)


@dataclass(frozen=True)
class TaskOptions(Options):
    """For some tasks; the others say that they have no effect"""

    num_labels: int | None = flag(None, "Fix or check the number of labels.", least=1)
    label_map_config: str | None = flag(None, "JSON that maps label names to ids, to fix or check them.")
    class_weights: str | None = flag(None, "Weigh the loss by class: `balanced`, or such as `spam=3,ham=1`.")
    combine: str | None = flag(
        None,
        "How segments make a document's labels. With max, one passage can decide a label. The default depends on the "
        "model; see docs/long-documents.md.",
        choices=("mean", "length", "attention", "max"),
    )
    target_precision: float | None = setting(
        None,
        "Mark as `accepted` the answers that are right at least this often. It needs held-out data.",
        above=0,
        below=1,
    )
    field_types: str | None = flag(None, FIELD_TYPES)
    max_query_length: int | None = flag(None, "Truncate questions at N tokens. Default: read them whole.", least=1)
    max_answer_length: int | None = flag(None, "The most tokens in an answer. Default: 100.", least=1)
    n_best_size: int | None = flag(None, "How many answers to list. Default: 20.", least=1)
    for_cn: bool | None = flag(None, "Score answers as CMRC2018 does. Default: for Chinese questions.")
    weight_sharing: bool | None = flag(None, "The embedding matrix doubles as the masked-LM decoder. Default: true.")
    _: KW_ONLY  # so that the fields of subclasses keep their positions
    hierarchy_separator: str | None = flag(
        None,
        'Labels are paths, with this between their levels, such as " > ". Each level is answered and scored.',
    )


@dataclass(frozen=True)
class LearningOptions(Options):
    """Learning"""

    epoch: int | None = flag(None, f"Passes over the training data. {BY_MODEL}", least=1)
    max_steps: int | None = setting(None, "Stop after at most N steps; the schedule is shortened to fit.", least=1)
    max_seconds: float | None = flag(
        None, "Spend at most X seconds on training steps; the schedule follows the clock if it must.", above=0
    )
    batch_size: int | None = flag(None, f"Whole documents per rank and step. {BY_MODEL}", least=1)
    stratify: bool | None = flag(None, f"Give every step the classes in their proportions. {BY_MODEL}")
    in_tokens: bool = setting(False, "--batch_size counts tokens.")
    gradient_accumulation_steps: int = flag(1, "Batches per optimizer step.", least=1)
    learning_rate: float | None = flag(None, f"The peak learning rate. {BY_MODEL}", least=0)
    lr_scheduler: str = setting("linear_warmup_decay", "The schedule.", choices=("linear_warmup_decay", "noam_decay"))
    warmup_proportion: float = setting(
        0.1, "Share of the steps that warm up; with none the rate is constant.", least=0, most=1
    )
    weight_decay: float = setting(0.01, "AdamW's decay; biases and norms are exempt.", least=0)
    layer_decay_ratio: float | None = flag(
        None, f"Each layer's rate, relative to the one above. {BY_MODEL}", above=0, most=1
    )
    head_init: str | None = flag(
        None,
        f"Start a new head from a fit on the frozen encoder's vectors, or at random. {BY_MODEL}",
        choices=("probe", "random"),
    )
    head_rate_ratio: float | None = flag(
        None,
        "A new head's rate, relative to the peak. Default: 10, and as the original for ERNIE-Doc.",
        above=0,
    )
    freeze_layers: str | None = setting(
        None,
        "Keep the embeddings and the lowest N layers fixed, or `all`.",
        pattern=(r"(?i)\d+|all", "a number or all"),
    )
    lora_rank: int | None = setting(None, "Train low-rank adapters of this rank in place of the encoder.", least=1)
    max_grad_norm: float = setting(1.0, "Clip the gradient to this norm; 0 is off.", least=0)
    hidden_dropout_prob: float | None = flag(None, "Default: the model's.", least=0, below=1)
    attention_probs_dropout_prob: float | None = flag(
        None, "Default: the model's for ERNIE-Doc, else 0.", least=0, below=1
    )
    classifier_dropout: float | None = setting(None, "Before the head. Default: 0.1.", least=0, below=1)
    train_all: bool = setting(False, "With --repeat_input, train on the first reading too.")
    random_seed: int = setting(0, "Decides new weights, data order and dropout.", least=0)
    early_stopping_patience: int | None = setting(None, "Stop after N evaluations without a better dev score.", least=1)


@dataclass(frozen=True)
class RunOptions(Options):
    """Output and checkpoints"""

    checkpoints: str = flag("checkpoints", "The folder for everything that the run writes.")
    overwrite: bool = flag(False, "Start afresh where that folder holds a run.")
    init_checkpoint: str | None = flag(None, "Resume from a step_N folder of ours; of anything else, take the weights.")
    init_pretraining_params: str | None = flag(None, "The ERNIE-Doc release's name for --model.")
    validation_steps: int | None = setting(
        None, "Evaluate every N steps and at the end. Default: every 1000 and after each epoch.", least=1
    )
    save_steps: int = flag(10000, "Write a checkpoint every N steps.", least=1)
    save_minutes: float = flag(15.0, "And whenever the last one is this old.", above=0)
    keep_checkpoints: int = flag(2, "How many step_N folders to keep.", least=1)
    skip_steps: int = flag(10, "Log every N steps.", least=1)
    dashboard: str | None = flag(
        None, "Also write logs for this viewer, in logs/.", choices=("tensorboard", "visualdl")
    )
    verbose: bool = flag(False, "Also log what became of each tensor that was not used.")
    fast_dev_run: bool = setting(False, "A step or two of every stage, writing all the usual files.")


@dataclass(frozen=True)
class ScaleOptions(PrecisionOptions):
    """Memory, ranks and loss scaling"""

    use_recompute: bool = flag(False, "Recompute each layer in the backward pass, to save memory.")
    sharding: bool = flag(False, "Shard optimizer state across ranks.")
    tensor_parallel_size: int = flag(
        1, "Split each layer among N ranks; the rest of the job is data-parallel.", least=1
    )
    is_distributed: bool = flag(False, "Warn unless a launcher started this. Ranks are found without it.")
    use_dynamic_loss_scaling: bool = flag(True, "Adapt the loss scale of float16.")
    init_loss_scaling: float = flag(32768.0, "The first loss scale.", above=0)
    incr_every_n_steps: int = flag(100, "Raise the scale after N steps without overflow.", least=1)
    decr_every_n_nan_or_inf: int = flag(2, "Lower it after N overflows in a row.", least=1)
    incr_ratio: float = flag(5.0, "The factor that raises it.", above=1)
    decr_ratio: float = flag(0.8, "The factor that lowers it.", above=0, below=1)


@dataclass(frozen=True)
class IdleOptions(Options):
    """The ERNIE-Doc release's flags that have no effect here"""

    use_vars: bool | None = flag(None, "For the static graph.")
    use_fast_executor: bool | None = flag(None, "For the static graph.")
    num_iteration_per_drop_scope: int | None = flag(None, "For the static graph.")
    metrics: str | None = flag(None, "Each task has its own metrics.")
    stream_job: str | None = flag(None, "For the static graph.")


@dataclass(frozen=True)
class TrainOptions(
    SplitOptions,
    IdleOptions,
    ScaleOptions,
    RunOptions,
    LearningOptions,
    FileOptions,
    TaskOptions,
    DataOptions,
    LoadOptions,
):
    @property
    def weights_source(self) -> str | None:
        return self.init_checkpoint or self.model

    @property
    def named_columns(self) -> dict[str, str]:
        return super().named_columns | self._hierarchy

    @property
    def read_options(self) -> ReadOptions:
        """The separator reaches the task's reader in the same way as that of a stored model."""
        return replace(super().read_options, preferred=self._hierarchy)

    @property
    def _hierarchy(self) -> dict[str, str]:
        return {"hierarchy_separator": self.hierarchy_separator} if self.hierarchy_separator else {}
