"""Our speed against PaddleNLP's ERNIE-Doc and transformers' MiniLM, on the same reviews and cores, in float32.

python benchmarks/compare.py --data data/imdb/train.txt --quick
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np

from benchmarks.common import CHECKOUT, MINILM, RUNNERS, hardware, run_for_json, run_ours, say, train, write_texts
from benchmarks.peers import peer_python
from ernie.models.config import EncoderConfig
from ernie.models.loading import read_description
from ernie.runtime import cpu_threads, mkl_cpu_type
from reader import read_records
from reader.batches import Batcher
from reader.corpus import Corpus
from reader.segments import SegmentConfig, Segmenter
from reader.storage import cache_root
from tokenization import InputError

KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}
STAGES = ("train", "predict")


@dataclass
class Contest:
    """One model on one set of reviews. We run first, and the peers then get our very segments."""

    texts: list[str]
    batch_size: int
    repeats: int
    folder: Path

    def run_ours(self, **flags: Any) -> dict[str, Any]:
        say(f"ernie-finetune: {flags}")
        data, run = write_texts(self.folder / "reviews.jsonl", self.texts), self.folder / "run"
        steps = train(run, train_set=data, batch_size=self.batch_size, epoch=self.repeats + 1, **flags)
        epochs = [sum(step["seconds"] for step in steps if step["epoch"] == n + 2) for n in range(self.repeats)]
        job = self._write_job(folder=str(run / "last"), texts=self.texts)
        found = {"train": epochs, "peak_memory_mb": steps[-1]["peak_memory_mb"]}
        found |= run_ours([RUNNERS / "ours_predict.py", job])

        config, tokenizer, settings = read_description(run / "last")
        corpus = Corpus.tokenize(read_records(data), tokenizer)
        batcher = Batcher(corpus, Segmenter(SegmentConfig(**settings["reading"]), tokenizer), False, 1)
        batches = [next(batcher.batches(chain)) for n in range(len(corpus)) for chain in batcher.chains([n])[0]]
        segments = [batch.token_ids[0].tolist() for batch in batches]
        self._work = {"segments": segments, "pad_id": tokenizer.pad_id, "steps": len(steps) // (self.repeats + 1)}
        self._flops, self.peak_flops = forward_flops(config, segments), found.pop("peak_flops")
        return self._summary(found)

    def run_peer(self, python: Path, runner: str, variables: dict[str, str], **job: Any) -> dict[str, Any]:
        say(f"{runner}: {variables or 'as installed'}")
        command = [python, RUNNERS / f"{runner}.py", self._write_job(**self._work, **job)]
        return self._summary(run_for_json(command, **variables))

    def _write_job(self, **job: Any) -> Path:
        path = self.folder / "job.json"
        path.write_text(json.dumps({"repeats": self.repeats, **job}))
        return path

    def _summary(self, found: dict[str, Any]) -> dict[str, Any]:
        summary = {"peak_memory_mb": found["peak_memory_mb"]}
        for stage, passes in zip(STAGES, (3, 1), strict=True):  # backward costs two forward passes
            summary[f"{stage}_documents_per_second"] = len(self.texts) / median(found[stage])
            summary[f"{stage}_share_of_peak"] = passes * self._flops / median(found[stage]) / self.peak_flops
        return summary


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


def against_paddlenlp(contest: Contest, python: Path) -> dict[str, dict[str, Any]]:
    config = json.loads((CHECKOUT / "configs/base/en/ernie_config.json").read_text())
    ours = contest.run_ours(ernie_config_path="base/en", doc_stride=128, layer_decay_ratio=1)
    settings = KEEP_FREED_MEMORY | {"FLAGS_use_stride_kernel": "0"}
    if cpu_type := mkl_cpu_type(Path("/proc/cpuinfo").read_text()):
        settings["MKL_DEBUG_CPU_TYPE"] = cpu_type
    same = contest.run_peer(python, "paddlenlp_ernie_doc", settings, config=config, threads=cpu_threads())
    stock = contest.run_peer(python, "paddlenlp_ernie_doc", {}, config=config, threads=None, repeats=1)
    return {"ernie_doc": ours, "paddlenlp_same_settings": same, "paddlenlp_as_installed": stock}


def against_transformers(contest: Contest, python: Path, length: int, suffix: str) -> dict[str, dict[str, Any]]:
    ours = contest.run_ours(model=MINILM, max_seq_len=length, layer_decay_ratio=1)
    theirs = contest.run_peer(python, "transformers_minilm", KEEP_FREED_MEMORY, model=MINILM, threads=cpu_threads())
    return {f"minilm{suffix}": ours, f"transformers{suffix}": theirs}


def compare(texts: list[str], quick: bool, peers: Path, only: str | None) -> dict[str, Any]:
    pythons = {name: peer_python(name, peers) for name in ("paddlenlp", "transformers") if only in (None, name)}
    scale, groups = 1 if quick else 3, []
    with tempfile.TemporaryDirectory() as name:
        if "paddlenlp" in pythons:
            contest = Contest(typical(texts, 8 * scale), 4, 3, Path(name))
            groups.append(against_paddlenlp(contest, pythons["paddlenlp"]))
        if "transformers" in pythons:
            contest = Contest(typical(texts, 48 * scale), 8, 3, Path(name))
            groups.append(against_transformers(contest, pythons["transformers"], 128, ""))
            groups.append(against_transformers(contest, pythons["transformers"], 512, "_512"))

    result: dict[str, Any] = {"hardware": hardware(), "peak_gflops": contest.peak_flops / 1e9, "runs": {}}
    for group in groups:
        ours, *others = group
        result["runs"] |= group
        for other in others:
            for stage in STAGES:
                speed = f"{stage}_documents_per_second"
                result[f"{stage}_vs_{other}"] = group[ours][speed] / group[other][speed]
    return result


def as_table(result: dict[str, Any]) -> str:
    lines = [
        f"{result['hardware']}; matrix products peak at {result['peak_gflops']:.0f} GFLOP/s\n",
        "| Run | Training, documents/s | Share of peak | Prediction, documents/s | Share of peak | Peak memory, MB |",
        "|---|---|---|---|---|---|",
    ]
    for name, run in result["runs"].items():
        cells = [f"{run[f'{s}_documents_per_second']:.3g} | {run[f'{s}_share_of_peak']:.0%}" for s in STAGES]
        lines.append(f"| {name} | {' | '.join(cells)} | {run['peak_memory_mb']:,} |")
    return "\n".join([*lines, "", *(f"{key}: {value:.2f}x" for key, value in result.items() if "_vs_" in key)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", default="data/imdb/train.txt", help="real reviews, in any format that we read")
    parser.add_argument("--quick", action="store_true", help="a third of the reviews")
    parser.add_argument("--json", action="store_true", help="print one JSON object, and the table on standard error")
    parser.add_argument("--only", choices=["paddlenlp", "transformers"], help="run one peer")
    parser.add_argument("--peers", type=Path, default=cache_root() / "peers", help="where the peers are installed")
    arguments = parser.parse_args()
    try:
        texts = [record.text for record in read_records(arguments.data, labelled=False)]
    except InputError as error:
        parser.error(f"--data: {error}")
    result = compare(texts, arguments.quick, arguments.peers, arguments.only)
    print(as_table(result), file=sys.stderr if arguments.json else sys.stdout)
    if arguments.json:
        print(json.dumps(result))


if __name__ == "__main__":
    main()
