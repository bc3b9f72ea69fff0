"""Runs an exported folder, through the same prediction loop as the model that it came from."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.models.loading import Weights, locate_model, read_description
from ernie.models.loading.folder import check_files
from ernie.options import LoadOptions
from ernie.runtime import choose_device, cpu_threads, require, wanted_device
from ernie.runtime.device import selected_gpu
from ernie.runtime.forking import PerProcess
from ernie.tasks.base import Output
from ernie.tasks.spec import ModelSpec, overrides_in, resolve, trained_task
from ernie.weights.json_files import CONFIG_FILE, read_json
from reader.batches import SegmentBatch
from tokenization.errors import InputError

log = logging.getLogger(__name__)

Arrays = dict[str, np.ndarray]
Call = Callable[[Arrays], list[np.ndarray]]

GRAPH = "model"  # the stem of the graph's files
BATCH_TOKENS = 1024
ONNX_GPU = "CUDAExecutionProvider"


class GraphEngine:
    workers = 1  # both runtimes spread each operation over the cores

    def __init__(
        self, call: Call, inputs: list[str], outputs: list[str], config: EncoderConfig, max_tokens: int
    ) -> None:
        self._call, self._inputs, self._outputs, self._config = call, inputs, outputs, config
        self.max_tokens = max_tokens

    def prepare(self, batch: SegmentBatch) -> SegmentBatch:
        return batch

    def run(self, prepared: SegmentBatch, memory: np.ndarray | None) -> tuple[Arrays, np.ndarray | None]:
        config, batch = self._config, prepared
        if memory is None or batch.memory_rows is None:
            shape = (config.num_hidden_layers, len(batch.mask), config.memory_len, config.hidden_size)
            memory = np.zeros(shape, np.float32)
        else:
            memory = memory.take(batch.memory_rows, axis=1)
        arrays = batch.extra | {
            "token_ids": batch.token_ids,
            "type_ids": batch.type_ids,
            "mask": batch.mask.astype(np.int64),
            "memory": memory,
            "positions_read": np.array([segment.before for segment in batch.segments], np.int64),
        }
        outputs = dict(zip(self._outputs, self._call({name: arrays[name] for name in self._inputs}), strict=True))
        return outputs, outputs.pop("next_memory", None)

    def run_all(self, jobs: Sequence[Callable[[], list[Output]]]) -> list[list[Output]]:
        return [job() for job in jobs]


def is_export(folder: Path) -> bool:
    return (folder / CONFIG_FILE).is_file() and {"format_version", "export"} <= read_json(folder / CONFIG_FILE).keys()


def find_export(source: str) -> Path | None:
    """The export that --model names, in any of the ways that it can name a model folder."""
    folder = locate_model(source)
    return folder if is_export(folder) else None


def open_export(folder: Path, options: LoadOptions) -> tuple[ModelSpec, GraphEngine]:
    config, tokenizer, settings = read_description(folder)
    try:
        export = settings["export"]
        files, inputs, outputs = dict(export["files"]), list(export["inputs"]), list(export["outputs"])
        start = {"onnx": _onnx_runtime, "paddle": _paddle_inference}[export["format"]]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder / CONFIG_FILE} is damaged ({error}). Copy the export again.") from None
    check_files(folder, files)
    if options.use_amp:
        log.warning("--use_amp has no effect on an export. `ernie export --int8 true` makes a faster one.")
    if options.int8 not in (None, export.get("int8")):
        log.warning("--int8 has no effect on an export, whose precision was set by `ernie export --int8`.")
    if options.memory_len not in (None, config.memory_len):
        raise InputError(f"--memory_len: this export's is fixed at {config.memory_len}. Export again with the flag.")
    for name, value in asdict(overrides_in(options)).items():
        if value is not None:
            raise InputError(f"--{name}: an export brings its own configuration and tokenizer. Leave the flag out.")
    weights = Weights(config, tokenizer, {}, layout="ours", settings=settings)
    task = trained_task(weights)
    assert task is not None
    absolute = folder.resolve()  # a forked child may have changed its working directory

    def restart() -> Call:
        check_files(absolute, files)  # another export may have replaced this one since
        return start(absolute, options)

    session, max_tokens = PerProcess(start(folder, options), restart), options.max_batch_tokens or BATCH_TOKENS
    engine = GraphEngine(lambda arrays: session.get()(arrays), inputs, outputs, config, max_tokens)
    return resolve(weights, tokenizer, task, options), engine


def import_onnx_runtime(module: str = "onnxruntime") -> Any:
    """Its telemetry is off unless the user chose otherwise: a forked child waits forever for that thread at exit."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return require(module, "onnx")


def _onnx_runtime(folder: Path, options: LoadOptions) -> Call:
    runtime = import_onnx_runtime()
    wanted = wanted_device(options.device, options.use_cuda)
    try_gpu = wanted != "cpu" and ONNX_GPU in runtime.get_available_providers()
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = cpu_threads(), 3
    gpu = ONNX_GPU, {"device_id": selected_gpu()}
    providers = [*([gpu] if try_gpu else []), "CPUExecutionProvider"]
    session = runtime.InferenceSession(str(folder / f"{GRAPH}.onnx"), settings, providers)
    if ONNX_GPU not in session.get_providers():  # a GPU build falls back by itself if CUDA does not work
        if wanted == "gpu":
            raise InputError("--device gpu: ONNX Runtime sees no GPU. Install onnxruntime-gpu, or use --device cpu.")
        if wanted == "auto" and options.use_cuda:
            log.warning("--use_cuda true, but ONNX Runtime sees no GPU. Going on with the CPU.")
    return lambda arrays: session.run(None, arrays)


def _paddle_inference(folder: Path, options: LoadOptions) -> Call:
    device = choose_device(options.device, options.use_cuda)
    import paddle
    from paddle import inference

    program = folder / f"{GRAPH}.json"  # Paddle 3 writes this, and Paddle 2 the other
    if program.exists() and paddle.__version__.startswith("2."):
        raise InputError(f"{folder}: Paddle 3 exported this, and Paddle 2 cannot run it. Export again with this one.")
    program = program if program.exists() else folder / f"{GRAPH}.pdmodel"
    config = inference.Config(str(program), str(folder / f"{GRAPH}.pdiparams"))
    config.disable_glog_info()
    config.disable_mkldnn()  # it builds and keeps a kernel for every length that it meets
    config.set_cpu_math_library_num_threads(cpu_threads())
    if device == "gpu":
        config.enable_use_gpu(256, int(paddle.get_device().split(":")[1]))
    predictor = inference.create_predictor(config)

    def call(arrays: Arrays) -> list[np.ndarray]:
        for name, array in arrays.items():
            handle = predictor.get_input_handle(name)
            handle.reshape(array.shape)
            handle.copy_from_cpu(np.ascontiguousarray(array))
        predictor.run()
        return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]

    return call
