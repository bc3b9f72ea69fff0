"""The peers' environments, installed from PyPI on first use."""

import fcntl
import subprocess
import sys
from pathlib import Path

from benchmarks.common import say

PACKAGES = {
    "cleanlab": ["cleanlab"],
    "fasttext": ["fasttext==0.9.3", "numpy<2", "jieba"],  # it is compiled here, and its `predict` fails with NumPy 2
    "matplotlib": ["matplotlib"],
    "setfit": ["torch==2.13.0", "setfit==1.2.0", "onnx", "onnxruntime"],  # it brings transformers
    # PaddleNLP 2.8.1 imports only with these older neighbours.
    "paddlenlp": [
        "paddlepaddle==3.3.1",
        "paddlenlp==2.8.1",
        "huggingface_hub<1",
        "aistudio-sdk==0.2.6",
        "datasets<4",
        "pyarrow<21",
        "numpy<2",
        "setuptools<80",
    ],
    "transformers": ["torch==2.13.0", "transformers"],  # pinned so that figures can be compared over time
}


def peer_python(name: str, root: Path) -> Path:
    folder = root / name
    python, stamp, wanted = folder / "bin" / "python", folder / "installed", " ".join(PACKAGES[name])
    root.mkdir(parents=True, exist_ok=True)
    with (root / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # or a second benchmark would clear the folder that the first is filling
        if not stamp.exists() or stamp.read_text() != wanted:
            say(f"Installing {name} into {folder}")
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES[name]], check=True, stdout=sys.stderr)
            stamp.write_text(wanted)
    return python
