"""What NCCL needs of the tensors that it is given, checked where a CPU can check it."""

import pytest
from helpers import tiny_flags
from recorded import paddle

import ernie
from ernie.training import optimizer
from ernie.training.world import World


def test_sharding_sends_none_of_the_tensors_that_adam_pins_to_the_cpu(reviews, tmp_path, monkeypatch):
    pinned, sent = [], []
    add, state = paddle.optimizer.AdamW._add_accumulator, optimizer.Optimizer.state

    def noting(self, *arguments, **settings):
        tensor = add(self, *arguments, **settings)
        pinned.extend([tensor] if settings.get("device") == "cpu" else [])
        return tensor

    def as_one_of_two(self):
        self._world = World(0, 2)
        return state(self)

    monkeypatch.setattr(paddle.optimizer.AdamW, "_add_accumulator", noting)
    monkeypatch.setattr(optimizer.Optimizer, "state", as_one_of_two)
    monkeypatch.setattr(paddle.distributed, "broadcast", lambda tensor, *_: sent.append(tensor))
    ernie.train(**tiny_flags("ernie", reviews, tmp_path, sharding=True, max_steps=1))
    assert pinned and len(sent) == 2 * len(pinned)
    assert not {tensor.data_ptr() for tensor in pinned} & {tensor.data_ptr() for tensor in sent}


def test_every_collective_refuses_a_tensor_on_another_device():
    world, value = World(0, 2, "gpu"), paddle.to_tensor([1.0], stop_gradient=False)
    value.sum().backward()
    for call in (world.broadcast, lambda x: world.average_gradients([x]), lambda _: world.sum([1]), world.gather):
        with pytest.raises(ValueError, match="on the gpu was given a tensor on"):
            call(1 if call == world.gather else value)


def test_a_strided_tensor_is_refused():
    paddle.set_flags({"FLAGS_use_stride_kernel": True})
    try:
        with pytest.raises(ValueError, match="not contiguous"):
            World(0, 2).broadcast(paddle.ones([2, 3]).transpose([1, 0]))
    finally:
        paddle.set_flags({"FLAGS_use_stride_kernel": False})
