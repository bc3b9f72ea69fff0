"""`ernie embed`: one vector for each whole document, from any encoder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.lib.format import write_array_header_1_0

from ernie.inference.predictor import Predictor, open_engine
from ernie.models.loading import load_weights, locate_model
from ernie.options import LoadOptions
from ernie.tasks import Example
from ernie.tasks.embedding import Embedding
from ernie.tasks.spec import overrides_in, resolve, tokenizer_of
from ernie.weights.sentence_transformers import Pipeline, read_pipeline
from reader.storage import atomic_file, check_writable
from tokenization.errors import InputError


@dataclass(frozen=True)
class Embedder:
    predictor: Predictor
    pipeline: Pipeline

    def stream(self, examples: Iterable[Example], batch_size: int | None = None) -> Iterator[np.ndarray]:
        if self.pipeline.lower_case:
            examples = (
                one._replace(text=one.text.lower(), text_b=one.text_b and one.text_b.lower()) for one in examples
            )
        for prediction in self.predictor.stream(examples, batch_size):
            vector = prediction["vector"]
            for step in self.pipeline.steps:
                vector = step(vector)
            yield vector.astype(np.float32)


def load_embedder(options: LoadOptions) -> Embedder:
    """A sentence-transformers folder is read and pooled as it says. Any other encoder gives the mean of its states."""
    if not options.model:
        raise InputError("No model was chosen. Give --model, such as sentence-transformers/all-MiniLM-L6-v2.")
    weights, place = load_weights(options.model, overrides_in(options)), locate_model(options.model)
    pipeline = read_pipeline(place if place.is_dir() else place.parent) or Pipeline()
    own_length = pipeline.max_seq_length or weights.settings.get("reading", {}).get("max_seq_len")
    options = replace(
        options,
        max_seq_len=options.max_seq_len or (own_length and min(own_length, weights.config.max_segment_length)),
        text_prefix=options.text_prefix or pipeline.prompt,
    )
    spec = resolve(weights, tokenizer_of(weights, str(options.model)), Embedding(pipeline.modes), options)
    if spec.reading.text_prefix and not pipeline.pools_prompt:
        spec = replace(spec, task=Embedding(pipeline.modes, pools_prefix=False))
    engine = open_engine(spec, weights.tensors, options)
    engine.use_int8(bool(options.int8), warn=True)
    return Embedder(Predictor(spec, engine), pipeline)


def check_vectors_output(output: str | None) -> Path:
    if not output or not output.lower().endswith(".npy") or Path(output).is_dir():
        raise InputError("--output: give a file name that ends in .npy.")
    check_writable(Path(output).parent, "--output")
    return Path(output)


def write_vectors(vectors: Iterable[np.ndarray], path: Path) -> tuple[int, int]:
    """Row by row, and then the header again: NumPy pads it so that the first dimension can grow. Returns the shape."""
    shape = (0, 0)
    with atomic_file(path) as draft, draft.open("wb") as file:
        for vector in vectors:
            shape = (shape[0] + 1, len(vector))
            if shape[0] == 1:
                write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
            file.write(vector.astype("<f4").tobytes())
        file.seek(0)
        write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return shape
