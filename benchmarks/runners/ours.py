"""An epoch of our training steps, and our prediction from raw text."""

# ruff: noqa: E402 (Paddle is started before anything imports it)
import timeit
from dataclasses import replace
from pathlib import Path

from timing import read_job, take_turns

import ernie
from ernie.runtime import start_paddle

start_paddle()

import paddle

from ernie.inference.paddle_engine import PaddleEngine
from ernie.inference.predictor import BasePredictor, Predictor
from ernie.options import TrainOptions
from ernie.training.checkpoints import write_model
from ernie.training.fitting import build_model, fit_model
from ernie.training.loop import Run
from ernie.training.precision import Precision
from ernie.training.preparation import prepare

job = read_job()
options, half = TrainOptions.parse(job["flags"] | {"epoch": 1}), "bfloat16" if job["mode"] == "bfloat16" else None
prepared = prepare(options)
model, fresh = build_model(prepared.spec, prepared.tensors, prepared.source, options)
prepared.tensors.clear()
hyperparameters = replace(prepared.hyperparameters, learning_rate=1e-5)


def train() -> None:
    fit_model(Run(options, hyperparameters, model), prepared.datasets["train"], Precision(half, options, True), fresh)


def exported() -> BasePredictor:
    (source := Path(job["folder"], "model")).mkdir(exist_ok=True)
    write_model(source, model)
    return ernie.load(ernie.export(model=source, output=source.with_name("int8"), int8=True, overwrite=True)["output"])


def predict() -> None:
    (export or Predictor(model.spec, PaddleEngine(model, None, half))).predict(job["texts"])


export, matrix = exported() if job["mode"] == "int8" else None, paddle.randn([1024, 1024])
peak = 2 * 1024**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=20))
take_turns({"train": train, "predict": predict}, peak_flops=peak)
