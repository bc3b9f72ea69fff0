"""Fine-tuning within a search, through the trainer of `ernie train`."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.problem import BaseProblem
from ernie.inference.predictor import Predictor
from ernie.models.families import family_of
from ernie.runtime import choose_device
from ernie.runtime.half import half_type
from ernie.runtime.logs import silenced
from ernie.tasks import Example
from ernie.tasks.spec import ModelSpec
from ernie.training.checkpoints import Stored
from ernie.training.datasets import Dataset
from ernie.training.hyperparameters import Hyperparameters
from ernie.training.progress import EventLog
from ernie.weights.tensor_files import Tensors
from reader.corpus import Corpus

FROZEN_SHARE = 1 / 3  # of the layers, on a CPU: a fifth faster, for no loss that we could measure
INT8_FROZEN_SHARE = 1 / 2  # where the frozen layers multiply in int8


def fine_tune(
    problem: BaseProblem,
    budget: Budget,
    seconds: float,
    spec: ModelSpec,
    tensors: Tensors,
    examples: Sequence[Example],
    corpus: Corpus,
    hyperparameters: Hyperparameters,
    int8: bool = False,
) -> tuple[Predictor, Stored]:
    """The trained model, ready to answer and to be stored. If `seconds` are too few, the schedule follows the clock."""
    began, options = budget.spent, problem.options
    with silenced("ernie.runtime"):  # opening the encoder has said it
        device = choose_device(options.device, options.use_cuda)
        half = half_type(options.use_amp, options.amp_dtype, device, family_of(spec.config).largest_product)
    from ernie.inference.paddle_engine import PaddleEngine  # these import Paddle, which had to be started first
    from ernie.training.fitting import build_model, fit_model
    from ernie.training.loop import Run
    from ernie.training.precision import Precision

    order, share = list(spec.config.layer_order), INT8_FROZEN_SHARE if int8 else FROZEN_SHARE
    frozen = order.index(order[math.floor(share * len(order))])  # layers that share their weights learn together
    if device == "cpu":
        options = replace(options, freeze_layers=str(frozen))
    model, fresh = build_model(spec, tensors, "the encoder", options)
    if int8 and model.can_quantize:
        model.quantize(len(set(order[:frozen])))
    with budget.paused():  # start-up
        model.warm_up()
    options = replace(options, max_seconds=max(seconds - (budget.spent - began), 1e-3))
    logs = problem.texts.feature("unused event log", lambda: [problem.event_log])  # the report shows the first run
    run = Run(options, hyperparameters, model, event_log=logs.pop() if logs else EventLog(None))
    with silenced("ernie.training.loop"):
        fit_model(
            run,
            Dataset("train", list(examples), corpus, np.zeros(0, np.uint64)),
            Precision(half, options, model.on_cpu),
            fresh,
        )
    engine = PaddleEngine(model, options.max_batch_tokens, half)
    engine.use_int8(int8)
    return Predictor(model.spec, engine), model
