"""How time and memory grow with documents and data. Prints one JSON object for each measure.

python benchmarks/scale.py --data data/imdb/train.txt [MEASURE]...
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np

import ernie
from benchmarks.common import CHECKOUT, MINILM, run_ours, train, write_texts
from ernie.models.loading import load_weights
from ernie.runtime import start_paddle
from ernie.weights import locate
from reader import read_records
from reader.batches import Batcher
from reader.corpus import Corpus
from reader.plan import epoch_steps
from reader.segments import SegmentConfig, Segmenter
from tokenization import Tokenizer

Result = dict[str, Any]

# Prints the peak memory in MB. `ru_maxrss` would start from that of the process that started this one.
_PREDICT = """
import re, sys, ernie
ernie.predict(model=sys.argv[1], input=sys.argv[2], output=sys.argv[3], device="cpu", top_k=3)
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024)
"""


def minilm_tokenizer() -> Tokenizer:
    tokenizer = load_weights(MINILM).tokenizer
    assert tokenizer is not None
    return tokenizer


def tokenizing(data: Path, folder: Path) -> Result:
    """All reviews to ids: our corpus against the library's fastest call. The best of two rounds each."""
    import tokenizers

    start_paddle()  # for its allocator settings, which a real run has
    records, ours = list(read_records(data)), minilm_tokenizer()
    library = tokenizers.Tokenizer.from_file(str(locate(MINILM) / "tokenizer.json"))
    library.no_truncation()
    library.no_padding()
    texts = [record.text for record in records]
    ways: dict[str, Callable[[], object]] = {
        "ours": lambda: Corpus.tokenize(records, ours),
        "library": lambda: [found.ids for found in library.encode_batch_fast(texts, add_special_tokens=False)],
    }
    seconds = dict.fromkeys(ways, np.inf)
    for name in [*ways] * 2:
        began = time.perf_counter()
        ways[name]()
        seconds[name] = min(seconds[name], time.perf_counter() - began)
    return {"seconds": seconds, "ratio": seconds["library"] / seconds["ours"]}


def padding(data: Path, folder: Path) -> Result:
    """The share of padding among the positions of an epoch, with the original's windows and 12 reviews a step."""
    from ernie.models.nn.model import GPU_PADDING
    from ernie.models.nn.packing import block_sizes

    tokenizer = minilm_tokenizer()
    corpus = Corpus.tokenize(read_records(data), tokenizer)
    batcher = Batcher(corpus, Segmenter(SegmentConfig(512, 128), tokenizer), True, 12 * 512)
    steps = epoch_steps(corpus.lengths, 12, 0, 0)
    batches = [
        np.array([s.width for s in batch]) for step in steps for chain in batcher.chains(step)[0] for batch in chain
    ]
    result = {}
    for device, allowed in (("cpu", 0.0), ("gpu", GPU_PADDING)):
        computed = 0
        for widths in batches:
            sizes = np.array(block_sizes(widths, allowed))
            computed += int(sizes @ widths[np.cumsum(sizes) - sizes])
        result[device] = 1 - sum(int(widths.sum()) for widths in batches) / computed
    return result


def length(data: Path, folder: Path) -> Result:
    """Training MiniLM on one long document (and one word, as two labels are needed)."""
    text = " ".join(record.text for record in read_records(data, limit=2500))
    offsets = minilm_tokenizer().encode(text).offsets
    assert offsets is not None
    result = {}
    for tokens, epochs in ((5_000, 4), (100_000, 1), (500_000, 1)):
        path = write_texts(folder / "long.jsonl", [text[: offsets[tokens - 1][1]], "good"])
        steps = train(folder / "run", model=MINILM, train_set=path, epoch=epochs, max_seq_len=128)
        speed = np.median([step["tokens_per_second"] for step in steps[-3:]])  # a first step warms up
        result[str(tokens)] = {"tokens_per_second": speed, "peak_memory_mb": steps[0]["peak_memory_mb"]}
    return result


def train_tiny(folder: Path, path: Path, **flags: Any) -> None:
    tiny = {"model_type": "ernie", "vocab_size": 8000, "hidden_size": 16, "intermediate_size": 16}
    tiny |= {"num_hidden_layers": 1, "num_attention_heads": 1, "max_position_embeddings": 128}
    (folder / "config.json").write_text(json.dumps(tiny))
    train(folder / "run", ernie_config_path=folder / "config.json", train_set=path, max_steps=1, **flags)


def many_labels(data: Path, folder: Path) -> Result:
    """Peak memory in MB of `predict --top_k 3` with a tiny model of 10,000 labels, by the number of rows."""
    texts, result = [record.text[:300] for record in read_records(data, limit=5000)], {}
    train_tiny(folder, write_texts(folder / "few.jsonl", texts[:200]), num_labels=10_000)
    for rows in (200, 5000):
        path = write_texts(folder / "rows.jsonl", texts[:rows])
        result[str(rows)] = run_ours(["-c", _PREDICT, folder / "run", path, folder / "answers.jsonl"])
    return result


def huge_document(data: Path, folder: Path) -> Result:
    """Predicting one document of 95 million characters with a tiny model, beside one of a thousand."""
    records = list(read_records(data))
    train_tiny(folder, write_texts(folder / "reviews.jsonl", [record.text for record in records[:200]]))
    text, result = " ".join(record.text for record in records), {}
    for size in (1_000, 95_000_000):
        path = write_texts(folder / "huge.jsonl", [(text * (size // len(text) + 1))[:size]])
        began = time.perf_counter()
        peak = run_ours(["-c", _PREDICT, folder / "run", path, folder / "answers.jsonl"])
        result[str(size)] = {"seconds": round(time.perf_counter() - began), "peak_memory_mb": peak}
    return result


def starting(data: Path, folder: Path) -> Result:
    """From the command to the end of its first step, on the reviews and on ten times as many, cold and cached."""
    texts, result = [record.text for record in read_records(data)], {}
    for name, copies, count in (("16 reviews", 1, 16), ("all", 1, None), ("ten times", 10, None)):
        path = write_texts(
            folder / "many.jsonl", [f"{copy} {text}" for copy in range(copies) for text in texts[:count]]
        )
        for start in ("cold", "cached"):
            flags = f"--model={MINILM} --max_steps=1 --batch_size=8 --max_seq_len=128 --overwrite=1 --device=cpu"
            command = [
                sys.executable,
                "-m",
                "ernie",
                "train",
                *flags.split(),
                f"--train_set={path}",
                f"--checkpoints={folder / 'run'}",
            ]
            began = time.perf_counter()
            variables = os.environ | {"ERNIE_CACHE": str(folder / "cache")}
            with subprocess.Popen(
                command, env=variables, cwd=CHECKOUT, text=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            ) as process:
                assert process.stderr is not None
                [seconds] = [time.perf_counter() - began for line in process.stderr if line.startswith("step 1/")]
            step = json.loads((folder / "run/events.jsonl").read_text().splitlines()[1])
            result[f"{name}, {start}"] = {"seconds": round(seconds, 1), "peak_memory_mb": step["peak_memory_mb"]}
    return result


def savings(data: Path, folder: Path) -> Result:
    """Peak memory with and without recompute, and rank 0's optimizer state with and without sharding."""
    flags: Result = {"model": MINILM, "train_set": data, "max_train_examples": 16, "batch_size": 8, "epoch": 1}
    two_ranks = (CHECKOUT / "lanch.py", "--nproc_per_node", 2, "--split_log_path", folder / "log")
    result = {}
    for on in (False, True):
        steps = train(folder / "run", max_batch_tokens=4096, use_recompute=on, **flags)
        result[f"recompute {on}"] = {"peak_memory_mb": steps[-1]["peak_memory_mb"]}
        steps = train(folder / "run", two_ranks, max_seq_len=128, sharding=on, **flags)
        result[f"sharding {on}"] = {key: steps[-1][key] for key in ("peak_memory_mb", "optimizer_mb")}
    return result


def exports(data: Path, folder: Path) -> Result:
    """Speed and accuracy of output/imdb/best and its exports, on the first 1,000 reviews of test.txt beside `data`."""
    records, result = list(read_records(data.with_name("test.txt"), limit=1000)), dict[str, Any]()
    texts, source = [record.text for record in records], Path("output/imdb/best")
    ways: dict[str, Result | None] = {"model": None, "bfloat16": None, "onnx": {}, "int8": {"int8": True}}
    for name, flags in (ways | {"paddle": {"format": "paddle"}}).items():
        if flags is not None:
            ernie.export(model=source, output=folder / name, **flags)
        amp = {"use_amp": name == "bfloat16", "amp_dtype": "bfloat16"}
        model = ernie.load(source if flags is None else folder / name, device="cpu", **amp)
        model.predict(texts[:2])
        began = time.perf_counter()
        answers = model.predict(texts[:100])
        result[name] = {"documents_per_second": round(100 / (time.perf_counter() - began), 1)}
        if name not in ("onnx", "paddle"):  # these answer as the model does
            answers += model.predict(texts[100:])
            result[name]["accuracy"] = np.mean([a["label"] == r.label for a, r in zip(answers, records, strict=True)])
    return result


MEASURES = {
    measure.__name__: measure
    for measure in (tokenizing, padding, length, huge_document, many_labels, starting, savings, exports)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("data/imdb/train.txt"), help="IMDB's training reviews")
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"{', '.join(MEASURES)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.measures) - MEASURES.keys():
        parser.error(f"no such measure: {', '.join(unknown)}")
    for name in arguments.measures or MEASURES:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps({name: MEASURES[name](arguments.data.resolve(), Path(folder))}), flush=True)


if __name__ == "__main__":
    main()
