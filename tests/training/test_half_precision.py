"""O1 rehearsed on a CPU: the GPU's branches, with each product that Paddle would cast rounded to the half type."""

import math
import sys
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
import ranks
from helpers import events, tensors, tiny_flags
from recorded import paddle

from ernie.training import precision, session


@pytest.fixture
def rehearsal(monkeypatch):
    """Returns a function that takes the half type, and gives a list that grows with each rounded product."""

    def start(dtype):
        lists = paddle.amp.white_list()[dtype]["O1"], paddle.amp.black_list()[dtype]["O1"]
        assert "matmul_v2" in lists[0] and {"softmax", "layer_norm"} <= lists[1]
        products, matmul = [], paddle.matmul

        def rounded(x):
            with np.errstate(over="ignore"):
                half = x.numpy().astype(np.float16) if dtype == "float16" else x.astype(dtype)
            return paddle.to_tensor(half.astype("float32"))

        class Cast(paddle.autograd.PyLayer):
            forward = staticmethod(lambda _, x: rounded(x))
            backward = staticmethod(lambda _, grad: rounded(grad))

        def product(x, y, **transposes):
            assert x.dtype == y.dtype == paddle.float32
            products.append(x.shape)
            return Cast.apply(matmul(Cast.apply(x), Cast.apply(y), **transposes))

        @contextmanager
        def autocast(self):
            with (
                paddle.amp.auto_cast(dtype=dtype),  # it casts nothing here, but the scaler asks for it
                mock.patch.object(paddle, "matmul", product),
                mock.patch.object(paddle.Tensor, "__matmul__", product),
            ):
                yield

        for name, module in list(sys.modules.items()):
            if name.startswith("ernie.") and "on_cpu" in vars(module):
                monkeypatch.setattr(module, "on_cpu", lambda tensor: False)
        monkeypatch.setattr(precision.Precision, "autocast", autocast)
        monkeypatch.setattr(session, "half_precision", lambda *_: dtype)
        return products

    return start


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.slow
def test_both_encoders_learn_in_half_precision(architecture, dtype, rehearsal, reviews, tmp_path):
    products = rehearsal(dtype)
    scaling = {"init_loss_scaling": 2**24, "decr_every_n_nan_or_inf": 1, "decr_ratio": 2**-6}
    flags = tiny_flags(architecture, reviews, tmp_path, **scaling, epoch=7, skip_steps=1, validation_steps=99)
    metrics = ranks.train(flags | {"faults": {"float16": dtype == "float16"}})
    assert products and metrics["dev"]["accuracy"] > 0.85
    assert all(math.isfinite(line["loss"]) for line in events(tmp_path / "run", "train"))
    assert bool(events(tmp_path / "run", "overflow")) == (dtype == "float16")  # that scale really overflows it
    assert {value.dtype for value in tensors(tmp_path / "run/last").values()} == {np.dtype("float32")}
