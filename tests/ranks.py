"""Several training runs in one launch, so that the ranks start only once. Also the script that they run."""

import json
import os
import sys
import time
from contextlib import ExitStack, contextmanager
from unittest import mock

from helpers import CHECKOUT, python

import ernie


def launch(ranks, runs, folder):
    """Each run is a dict of flags, plus `faults`: keyword arguments for `faults` below."""
    (folder / "runs.json").write_text(json.dumps(runs, default=str))
    flags = ("--nproc_per_node", ranks, "--split_log_path", folder / "log")
    result = python(CHECKOUT / "lanch.py", *flags, __file__, folder / "runs.json")
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]


@contextmanager
def faults(float16=False, overflow_steps=(), faulty_rank=0, slow_writes=False, stop_after=None):
    """`float16` runs Paddle's real GradScaler on a CPU, where it would switch itself off."""
    from recorded import paddle

    from ernie.training import gradients, loop, run_folder, session

    def wrap(owner, name, wrapper):
        original = getattr(owner, name)
        stack.enter_context(mock.patch.object(owner, name, lambda *a, **k: wrapper(original, *a, **k)))

    def real_scaler(original, **settings):
        with mock.patch("paddle.amp.grad_scaler._dygraph_tracer"):
            return original(**settings)

    def overflowing(original, self, documents, factor, seed):
        _, step, rank = seed
        return original(
            self, documents, float("inf") if step + 1 in overflow_steps and rank == faulty_rank else factor, seed
        )

    def stopping(original, self, progress):
        original(self, progress)
        if self.state.step == stop_after and self.run.world.rank == faulty_rank:
            os.kill(os.getpid(), 15)

    with ExitStack() as stack:
        wrap(gradients.Gradients, "accumulate", overflowing)
        wrap(loop.Trainer, "_step", stopping)
        if float16:
            wrap(session, "half_precision", lambda *_: "float16")
            wrap(paddle.amp, "GradScaler", real_scaler)
        if slow_writes:
            wrap(run_folder, "write_checkpoint", lambda original, *a: (time.sleep(0.2), original(*a)))
        yield


def train(flags):
    """The metrics, or how the run was interrupted."""
    from ernie.training.signals import Interrupted

    flags = dict(flags)
    with faults(**flags.pop("faults", {})):
        try:
            return ernie.train(**flags)
        except Interrupted as stop:
            return {"exit_status": stop.exit_status}


if __name__ == "__main__":
    with open(sys.argv[1]) as file:  # noqa: PTH123
        for run in json.load(file):
            print(json.dumps(train(run)))
