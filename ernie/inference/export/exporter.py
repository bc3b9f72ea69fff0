"""`ernie export`: trace, convert, check against the source, and only then put the folder in place."""

import io
import logging
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ernie.inference.blend_folder import encoders_in, find_blend, load_model
from ernie.inference.export.dockerfile import write_build_context
from ernie.inference.export.engines import GRAPH, import_onnx_runtime, is_export
from ernie.inference.predictor import Predictor, load_predictor
from ernie.models.loading import write_description
from ernie.models.loading.folder import TENSOR_FILE, write_config
from ernie.options import ExportOptions, LoadOptions, ModelOptions
from ernie.runtime import require, start_paddle
from ernie.weights.json_files import CONFIG_FILE, read_json
from reader.batches import Batcher
from reader.corpus import Corpus
from reader.storage import atomic_folder, check_writable, sha256
from tokenization.errors import InputError

log = logging.getLogger(__name__)

TOLERANCE = 1e-4  # of the head's outputs, relative to their size where that is above 1
INT8_TOLERANCE = 0.5  # it only has to catch a broken graph; `ernie eval` tells what int8 costs


def export_model(options: ExportOptions) -> dict[str, Any]:
    output, blend = _checked_output(options), find_blend(options.model)
    try:
        with atomic_folder(output) as draft:
            difference = _write_blend(blend, draft, options) if blend else _write_encoder(draft, options)
            write_build_context(draft, options.format if not blend or encoders_in(blend) else None)
    except OSError as error:
        raise InputError(
            f"--output {output}: cannot be written ({error.strerror or error}). Free some space."
        ) from None
    if options.int8:
        log.info("int8 changes the outputs a little. Check its score with `ernie eval --model %s`.", output)
    return {"output": str(output), "format": options.format, "largest_difference": difference}


def _write_encoder(folder: Path, options: ExportOptions) -> float:
    """Returns how far it differs from the model."""
    start_paddle()
    source = load_predictor(_load_options(options))
    spec = source.spec
    inputs, outputs = _write_graph(source, folder, options)
    files = {path.name: sha256(path) for path in sorted(folder.iterdir())}
    export = {"format": options.format, "int8": options.int8, "inputs": inputs, "outputs": outputs, "files": files}
    write_description(folder, spec.config, spec.tokenizer, spec.settings() | {"export": export})
    difference = largest_difference(source, load_predictor(LoadOptions(model=str(folder), device="cpu")))
    if not difference <= (INT8_TOLERANCE if options.int8 else TOLERANCE) * _gain(source):
        remedy = "Export without --int8." if options.int8 else "Try the other --format."
        raise InputError(f"The export differs from the model by {difference:.2g}, so it was not kept. {remedy}")
    return difference


def _gain(source: Predictor) -> float:
    """How much the head magnifies rounding errors. One that was fitted to frozen vectors can have large weights."""
    classifier = getattr(source.engine.model.head, "classifier", None)  # type: ignore[attr-defined]
    return max(1.0, float(np.linalg.norm(classifier.weight.numpy(), axis=0).max())) if classifier else 1.0


def _write_blend(blend: Path, folder: Path, options: ExportOptions) -> float:
    """Its encoders are exported. Its word models need only NumPy and SciPy, and stay as they are."""
    load_model(_load_options(options))  # refuses a damaged one
    differences, encoders = [0.0], encoders_in(blend)
    if not encoders:
        log.info("This blend has no encoder, so --format and --int8 have no effect. It runs without Paddle.")
    description = read_json(blend / CONFIG_FILE)
    if not options.int8 and any(member.get("int8") for member in description["blend"].values()):
        log.info("This export is float32, so it answers as its model does with --int8 false, and more slowly.")
    for name in encoders:
        (folder / name).mkdir()
        own = ExportOptions(model=str(blend / name), format=options.format, int8=options.int8)
        differences.append(_write_encoder(folder / name, own))
    shutil.copy(blend / TENSOR_FILE, folder)
    write_config(folder, description | {"export": {"format": options.format, "int8": options.int8}})
    return max(differences)


def _load_options(options: ExportOptions) -> LoadOptions:
    given = {one.name: getattr(options, one.name) for one in fields(ModelOptions)}
    return LoadOptions(**given, device="cpu", int8=False)


def _checked_output(options: ExportOptions) -> Path:
    if not options.output:
        raise InputError("No folder was chosen. Give --output.")
    if options.int8 and options.format != "onnx":
        raise InputError("--int8 is for --format onnx. Choose that, or leave --int8 out.")
    if options.model and is_export(Path(options.model)):
        raise InputError(f"{options.model} is an export already. Give the model that it was made from.")
    output = Path(options.output).resolve()
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        if not is_export(output):
            raise InputError(f"--output {options.output}: something else is there. Choose a new or empty folder.")
        if not options.overwrite:
            raise InputError(f"--output {options.output}: an export is there. Replace it with --overwrite true.")
    check_writable(output.parent, "--output")
    return output


def _write_graph(source: Predictor, folder: Path, options: ExportOptions) -> tuple[list[str], list[str]]:
    from ernie.inference.export.graph import Graph  # these import Paddle
    from ernie.inference.paddle_engine import PaddleEngine

    assert isinstance(source.engine, PaddleEngine)
    graph = Graph(source.engine.model.replica())  # Paddle 3.0 leaves the layers that it traces unable to run
    with _quiet():
        if options.format == "paddle":
            graph.save(folder / GRAPH)
            (folder / f"{GRAPH}.pdiparams.info").unlink(missing_ok=True)  # a pickle, and only for training
        else:
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                graph.save(Path(scratch) / GRAPH)
                _convert_to_onnx(Path(scratch) / GRAPH, folder / f"{GRAPH}.onnx", graph.outputs, options.int8)
    return graph.inputs, graph.outputs


def _convert_to_onnx(prefix: Path, target: Path, outputs: list[str], int8: bool) -> None:
    if not prefix.with_suffix(".json").exists():
        raise InputError('--format onnx needs Paddle 3. Export where ".[cpu,onnx]" is installed; no GPU is needed.')
    converter, onnx = require("paddle2onnx", "onnx"), require("onnx", "onnx")
    plain = prefix.with_suffix(".onnx")
    program, weights = (str(prefix.with_suffix(suffix)) for suffix in (".json", ".pdiparams"))
    # Its default optimizer would run `pip install` against an outside index.
    converter.export(program, weights, str(plain), opset_version=17, optimize_tool="None")
    model = onnx.load(plain)
    for output, name in zip(model.graph.output, outputs, strict=True):
        model.graph.node.append(onnx.helper.make_node("Identity", [output.name], [name]))
        output.name = name
    stored = [node for node in model.graph.node if node.op_type == "Constant" and len(node.attribute[0].t.dims) > 1]
    for node in stored:  # as initializers, where the quantizer and other tools look for weights
        model.graph.initializer.append(node.attribute[0].t)
        model.graph.initializer[-1].name = node.output[0]
        model.graph.node.remove(node)
    onnx.save(model, plain if int8 else target)
    if int8:
        quantize = import_onnx_runtime("onnxruntime.quantization").quantize_dynamic
        # Seven bits of weight: with eight, processors without VNNI saturate.
        quantize(plain, target, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)


def largest_difference(source: Predictor, exported: Predictor) -> float:
    """On random documents of one token, of about one segment and of several, alone and together."""
    spec = source.spec
    room, generator = spec.segmenter.room(), np.random.default_rng(0)
    tokens = [
        generator.integers(spec.tokenizer.vocab_size, size=n, dtype=np.int32) for n in (1, room, room + 1, 2 * room + 7)
    ]
    corpus = Corpus.of_tokens([(ids, ids[:0]) for ids in tokens] + [(tokens[0], tokens[2])])
    batcher = Batcher(corpus, spec.segmenter, spec.config.memory_len > 0, 4 * spec.reading.max_seq_len)
    differences = [0.0]
    for chain in (*batcher.chains([0])[0], *batcher.chains(range(len(corpus)))[0]):
        memories = [None, None]
        for batch in batcher.batches(chain):
            batch = replace(
                batch, extra=dict.fromkeys(spec.task.head_input_names, np.where(batch.mask, batch.token_ids, -1))
            )
            (ours, memories[0]), (theirs, memories[1]) = (
                one.engine.run(one.engine.prepare(batch), memory)
                for one, memory in zip((source, exported), memories, strict=True)
            )
            for name, values in ours.items():
                expected, found = np.asarray(values), theirs[name]
                if expected.dtype.kind == "f":  # ids of near ties may swap
                    real = batch.mask if spec.task.per_token and expected.ndim == 3 else ...
                    differences.append(np.abs(expected - found)[real].max() / max(1.0, np.abs(expected[real]).max()))
    return float(np.max(differences))


@contextmanager
def _quiet() -> Iterator[None]:
    """The tracer and the converter chatter from C++, on standard output too. It is shown only if they fail."""
    sys.stdout.flush()
    saved = os.dup(1), os.dup(2)
    with tempfile.TemporaryFile() as chatter, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for descriptor in (1, 2):
            os.dup2(chatter.fileno(), descriptor)
        failed = True
        try:
            with redirect_stdout(io.StringIO()):
                yield
            failed = False
        except InputError:
            failed = False
            raise
        finally:
            sys.stdout.flush()
            for descriptor, original in enumerate(saved, 1):
                os.dup2(original, descriptor)
                os.close(original)
            if failed:
                chatter.seek(0)
                log.warning("%s", chatter.read().decode(errors="replace")[-4000:])
