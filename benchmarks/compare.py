"""Our speed against PaddleNLP's ERNIE-Doc and transformers' MiniLM, on the same reviews and cores.

python benchmarks/compare.py --data data/imdb/train.txt --quick

The contestants of a contest stay loaded, and take turns pass by pass, so that a busy moment slows them alike.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np

from benchmarks.common import CHECKOUT, MINILM, RUNNERS, hardware, say, write_texts
from benchmarks.peers import peer_python
from ernie.kernels.onednn import has_bfloat16
from ernie.models.config import EncoderConfig
from ernie.options import TrainOptions
from ernie.runtime import cpu_threads, mkl_cpu_type
from ernie.training.preparation import prepare
from reader import read_records
from reader.batches import Batcher
from reader.storage import cache_root
from tokenization import InputError

CPU_TYPE = mkl_cpu_type(Path("/proc/cpuinfo").read_text())
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}
AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
}
AVX2 |= {"MKL_DEBUG_CPU_TYPE": "5"} if CPU_TYPE else {"MKL_ENABLE_INSTRUCTIONS": "AVX2"}
STAGES = ("train", "predict")
REPEATS = 3

Runs = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Contestant:
    runner: str = "ours"
    python: Path = Path(sys.executable)
    variables: dict[str, str] = field(default_factory=dict)
    job: dict[str, Any] = field(default_factory=dict)
    mode: str = "float32"  # or "bfloat16", or "int8", which only predicts


class Contest:
    """One model on one set of reviews. The peers get our very segments."""

    def __init__(self, texts: list[str], folder: Path, **flags: Any) -> None:
        flags |= {"train_set": str(write_texts(folder / "reviews.jsonl", texts)), "layer_decay_ratio": 1}
        prepared = prepare(TrainOptions.parse(flags))
        spec, corpus = prepared.spec, prepared.datasets["train"].corpus
        batcher = Batcher(corpus, spec.segmenter, False, 1)
        batches = [next(batcher.batches(chain)) for n in range(len(corpus)) for chain in batcher.chains([n])[0]]
        segments = [batch.token_ids[0].tolist() for batch in batches]
        self._job = {"flags": flags, "texts": texts, "folder": str(folder), "threads": cpu_threads()}
        self._job |= {"segments": segments, "pad_id": spec.tokenizer.pad_id, "steps": len(texts) // flags["batch_size"]}
        self._folder, self._documents, self._flops = folder, len(texts), forward_flops(spec.config, segments)
        self.peak_flops = 0.0

    def run(self, contestants: dict[str, Contestant], repeats: int = REPEATS, warm_up: bool = True) -> Runs:
        say(", ".join(contestants))
        runs: Runs = {name: {} for name in contestants}
        with ExitStack() as stack:
            started = {name: stack.enter_context(self._start(one)) for name, one in contestants.items()}
            for stage, passes in zip(STAGES, (3, 1), strict=True):  # backward costs two forward passes
                names = [name for name, one in contestants.items() if stage == "predict" or one.mode != "int8"]
                rounds = [{name: _answer(started[name], stage) for name in names} for _ in range(warm_up + repeats)]
                for name in names:
                    seconds = [one[name]["seconds"] for one in rounds[warm_up:]]
                    runs[name] |= {
                        f"{stage}_seconds": seconds,
                        f"{stage}_documents_per_second": self._documents / median(seconds),
                        f"{stage}_share_of_peak": passes * self._flops / median(seconds) / self.peak_flops,
                        "peak_memory_mb": rounds[-1][name]["peak_memory_mb"],
                    }
        return runs

    @contextmanager
    def _start(self, one: Contestant) -> Iterator["subprocess.Popen[str]"]:
        (path := self._folder / "job.json").write_text(json.dumps(self._job | one.job | {"mode": one.mode}))
        variables = os.environ | one.variables | ({"PYTHONPATH": str(CHECKOUT)} if one.runner == "ours" else {})
        command, pipe = [one.python, RUNNERS / f"{one.runner}.py", path], subprocess.PIPE
        with subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe, text=True) as process:
            self.peak_flops = max(self.peak_flops, _answer(process).get("peak_flops", 0))
            yield process


def _answer(process: "subprocess.Popen[str]", stage: str | None = None) -> dict[str, Any]:
    assert process.stdin and process.stdout
    if stage:
        print(stage, file=process.stdin, flush=True)
    line = next((line for line in process.stdout if line.startswith("{")), None)
    return json.loads(line) if line else sys.exit(f"{process.args!r} failed. Its error is above.")


def forward_flops(config: EncoderConfig, segments: list[list[int]]) -> float:
    """Of the matrix products that real positions need in a plain Transformer of this shape."""
    width = config.hidden_size
    dense = 2 * (4 * width * width + 2 * width * config.intermediate_size)
    per_layer = sum(len(ids) * (dense + 4 * width * (len(ids) + config.memory_len)) for ids in segments)
    return config.num_hidden_layers * per_layer


def typical(texts: list[str], count: int) -> list[str]:
    """Evenly spaced in order of length, so that a few reviews stand for all."""
    ordered = sorted(texts, key=len)
    chosen = [ordered[(2 * n + 1) * len(ordered) // (2 * count)] for n in range(count)]
    return [chosen[n] for n in np.random.default_rng(0).permutation(count)]


def ratios(runs: Runs, ours: list[str], theirs: list[str], key: str) -> dict[str, Any]:
    """For each stage, our fastest against theirs: by the medians, and the least and most of single passes."""
    found: dict[str, Any] = {}
    for stage in STAGES:
        timed = f"{stage}_seconds"
        own, other = (
            min((runs[name][timed] for name in side if timed in runs[name]), key=median) for side in (ours, theirs)
        )
        each = np.array(other) / own
        found[key.format(stage)] = median(other) / median(own)
        found[f"{key.format(stage)}_spread"] = [each.min(), each.max()]
    return found


def against_paddlenlp(contest: Contest, python: Path, as_installed: bool) -> tuple[Runs, dict[str, Any]]:
    job = {"config": json.loads((CHECKOUT / "configs/base/en/ernie_config.json").read_text())}
    settings = (
        KEEP_FREED_MEMORY | {"FLAGS_use_stride_kernel": "0"} | ({"MKL_DEBUG_CPU_TYPE": CPU_TYPE} if CPU_TYPE else {})
    )
    same = Contestant("paddlenlp_ernie_doc", python, settings, job)
    runs = contest.run({"ernie_doc": Contestant(), "paddlenlp_same_settings": same})
    if as_installed:  # alone, for the sake of memory, and once, for that of time
        stock = Contestant("paddlenlp_ernie_doc", python, {}, job | {"threads": None})
        runs |= contest.run({"paddlenlp_as_installed": stock}, repeats=1, warm_up=False)
    found = [ratios(runs, ["ernie_doc"], [name], f"{{}}_vs_{name}") for name in list(runs)[1:]]
    return runs, {key: value for one in found for key, value in one.items()}


def against_transformers(
    contest: Contest, python: Path, suffix: str, variables: dict[str, str], modes: list[str]
) -> tuple[Runs, dict[str, Any]]:
    """The first mode is float32."""
    names, contestants = [suffix, *(f"_{mode}" for mode in modes[1:])], dict[str, Contestant]()
    for name, mode in zip(names, modes, strict=True):
        theirs = Contestant("transformers_minilm", python, KEEP_FREED_MEMORY | variables, {"model": MINILM}, mode)
        contestants |= {f"minilm{name}": Contestant(variables=variables, mode=mode), f"transformers{name}": theirs}
    runs = contest.run(contestants)
    found = ratios(runs, [f"minilm{suffix}"], [f"transformers{suffix}"], f"{{}}_vs_transformers{suffix}")
    if len(modes) > 1:
        found |= ratios(runs, list(runs)[::2], list(runs)[1::2], "fastest_{}_vs_transformers_fastest")
    return runs, found


def compare(texts: list[str], quick: bool, peers: Path, only: str | None, as_installed: bool = True) -> dict[str, Any]:
    pythons = {name: peer_python(name, peers) for name in ("paddlenlp", "transformers") if only in (None, name)}
    scale, results = 1 if quick else 3, []
    with tempfile.TemporaryDirectory() as name:
        if python := pythons.get("paddlenlp"):
            contest = Contest(
                typical(texts, 8 * scale), Path(name), ernie_config_path="base/en", doc_stride=128, batch_size=4
            )
            results.append(against_paddlenlp(contest, python, as_installed))
        if python := pythons.get("transformers"):
            fastest = ["float32", *["bfloat16"] * has_bfloat16(), "int8"]
            for length, suffix, variables in ((512, "_512", {}), (128, "_avx2", AVX2), (128, "", {})):
                contest = Contest(
                    typical(texts, 48 * scale), Path(name), model=MINILM, max_seq_len=length, batch_size=8
                )
                results.append(against_transformers(contest, python, suffix, variables, fastest[: 1 if suffix else 3]))

    result: dict[str, Any] = {"hardware": hardware(), "peak_gflops": contest.peak_flops / 1e9, "runs": {}}
    for runs, found in results:
        result["runs"] |= runs
        result |= found
    return result


def as_table(result: dict[str, Any]) -> str:
    lines = [
        f"{result['hardware']}; matrix products peak at {result['peak_gflops']:.0f} GFLOP/s\n",
        "| Run | Training, documents/s | Share of peak | Prediction, documents/s | Share of peak | Peak memory, MB |",
        "|---|---|---|---|---|---|",
    ]
    for name, run in result["runs"].items():
        cells = [
            f"{run[f'{s}_documents_per_second']:.3g} | {run[f'{s}_share_of_peak']:.0%}"
            if f"{s}_seconds" in run
            else " | "
            for s in STAGES
        ]
        lines.append(f"| {name} | {' | '.join(cells)} | {run['peak_memory_mb']:,} |")
    keys = [key for key in result if f"{key}_spread" in result]
    return "\n".join(
        [
            *lines,
            "",
            *("{}: {:.2f}x ({:.2f} to {:.2f})".format(key, result[key], *result[f"{key}_spread"]) for key in keys),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", default="data/imdb/train.txt", help="real reviews, in any format that we read")
    parser.add_argument("--quick", action="store_true", help="a third of the reviews")
    parser.add_argument("--json", action="store_true", help="print one JSON object, and the table on standard error")
    parser.add_argument("--only", choices=["paddlenlp", "transformers"], help="run one peer")
    parser.add_argument("--skip_as_installed", action="store_true", help="leave out untuned PaddleNLP, which is slow")
    parser.add_argument("--peers", type=Path, default=cache_root() / "peers", help="where the peers are installed")
    arguments = parser.parse_args()
    try:
        texts = [record.text for record in read_records(arguments.data, labelled=False)]
    except InputError as error:
        parser.error(f"--data: {error}")
    result = compare(texts, arguments.quick, arguments.peers, arguments.only, not arguments.skip_as_installed)
    print(as_table(result), file=sys.stderr if arguments.json else sys.stdout)
    if arguments.json:
        print(json.dumps(result))


if __name__ == "__main__":
    main()
