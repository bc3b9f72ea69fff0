"""Mixed precision. Weights, gradients and optimizer state stay in float32 throughout."""

import contextlib
import logging
import sys
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ernie.models.config import EncoderConfig
from ernie.models.families import family_of
from ernie.options import ScaleOptions
from ernie.runtime.half import half_type
from ernie.training.optimizer import Optimizer

log = logging.getLogger(__name__)


def half_precision(options: ScaleOptions, device: str, config: EncoderConfig | None = None) -> str | None:
    """The type that the forward pass will use, or None for float32."""
    dtype = half_type(options.use_amp, options.amp_dtype, device, family_of(config).largest_product if config else 0)
    if dtype == "float16" and options.amp_dtype == "auto" and options.tensor_parallel_size > 1:
        return None  # split layers refuse it
    return dtype


class Precision:
    def __init__(self, dtype: str | None, options: ScaleOptions, on_cpu: bool = False) -> None:
        self.rounds_products = on_cpu and dtype == "bfloat16"  # a CPU's kernels do it, and Paddle casts nothing
        self.dtype = None if self.rounds_products else dtype
        self._scaler = None
        if dtype == "float16":  # bfloat16 has float32's range, and needs no scaling
            self._scaler = paddle.amp.GradScaler(
                init_loss_scaling=options.init_loss_scaling,
                incr_ratio=options.incr_ratio,
                decr_ratio=options.decr_ratio,
                incr_every_n_steps=options.incr_every_n_steps,
                decr_every_n_nan_or_inf=options.decr_every_n_nan_or_inf,
                use_dynamic_loss_scaling=options.use_dynamic_loss_scaling,
            )

    def autocast(self) -> contextlib.AbstractContextManager[Any]:
        return paddle.amp.auto_cast(dtype=self.dtype) if self.dtype else contextlib.nullcontext()

    def scale(self, loss: Tensor) -> Tensor:
        return self._scaler.scale(loss) if self._scaler else loss

    def step(self, optimizer: Optimizer) -> bool:
        """Update, or return False if the gradient is not finite.

        It comes after the exchange, which spreads one rank's overflow to all: so all skip together.
        """
        optimizer.grad_norm = np.inf  # stays so if the scaler withholds the step
        if self._scaler is None:
            optimizer.step()
        else:
            with contextlib.redirect_stdout(sys.stderr):  # it prints when it lowers the scale
                self._scaler.step(optimizer)
                self._scaler.update()
        return bool(np.isfinite(optimizer.grad_norm))

    def state(self) -> dict[str, float]:
        if self._scaler is None:
            return {}
        state = self._scaler.state_dict()
        return {
            "loss_scale": float(state["scale"][0]),
            "good_steps": state["incr_count"],
            "overflows": state["decr_count"],
        }

    def restore(self, saved: dict[str, float]) -> None:
        if self._scaler and saved:
            counts = {"incr_count": saved["good_steps"], "decr_count": saved["overflows"]}
            self._scaler.load_state_dict({**self._scaler.state_dict(), **counts, "scale": [saved["loss_scale"]]})
