"""The running toolkit as a wheel that requires only what one export needs to answer.

The version bounds are those of setup.py, read from the installed distribution's metadata.
"""

import hashlib
import re
import zipfile
from base64 import urlsafe_b64encode
from importlib.metadata import Distribution
from pathlib import Path

from ernie.weights.json_files import NAMED_CONFIGS, named_config

DISTRIBUTION = "ernie-finetune"
PACKAGES = ("ernie", "reader", "tokenization")
DATA_FOLDERS = ("templates", "static")
# For learning, reports and downloads. Every other plain dependency is kept, so a new one is never missing.
LEFT_OUT = ("huggingface-hub", "jinja2", "numba", "pooch", "requests", "scikit-learn", "urllib3")
KEPT_EXTRAS = ("documents", "tables")

_ROOT = Path(__file__).resolve().parents[3]  # the checkout, or site-packages
_EXTRA_MARKER = re.compile(r"""(?:\s+and|\s*;)\s*extra == ["']([\w-]+)["']""")


def serving_requirements(declared: list[str], runtime: str | None) -> list[str]:
    """`runtime` is the format of the export's encoders, or None if it has none."""
    needed, optional = [], []
    for line in declared:
        marker, requirement = _EXTRA_MARKER.search(line), _EXTRA_MARKER.sub("", line)
        extra, name = marker[1] if marker else None, re.split(r"[^\w.-]", line)[0].lower().replace("_", "-")
        if extra in KEPT_EXTRAS:
            optional.append(line)
        elif (extra is None and name not in LEFT_OUT) or extra == "serve" or (runtime, name) == ("onnx", "onnxruntime"):
            needed.append(requirement)
    if runtime == "paddle":
        import paddle

        release = ".".join(paddle.__version__.split(".")[:2])  # the one that wrote the graph
        needed += [f"paddlepaddle=={release}.*", "setuptools"]
    return list(dict.fromkeys(needed + optional))


def write_serving_wheel(folder: Path, installed: Distribution, runtime: str | None) -> Path:
    """The same code gives the same bytes, so that Docker reuses the layer that installs them."""
    fields = [
        *(f"{name}: {installed.metadata[name]}" for name in ("Summary", "Requires-Python")),
        *(f"Provides-Extra: {extra}" for extra in KEPT_EXTRAS),
        *(f"Requires-Dist: {one}" for one in serving_requirements(installed.requires or [], runtime)),
    ]
    files = {name: path.read_bytes() for name, path in sorted(_sources().items())}
    # pip skips a wheel whose version is installed already, so other contents get another version.
    digest = hashlib.sha256(repr((fields, files)).encode()).hexdigest()
    version = f"{installed.version.partition('+')[0]}+serving.h{digest[:8]}"
    stem = f"{DISTRIBUTION.replace('-', '_')}-{version}"
    about = {
        "METADATA": "\n".join(["Metadata-Version: 2.1", f"Name: {DISTRIBUTION}", f"Version: {version}", *fields, ""]),
        "WHEEL": "Wheel-Version: 1.0\nGenerator: ernie export\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": installed.read_text("entry_points.txt"),
        "LICENSE": _license(installed),
    }
    files |= {f"{stem}.dist-info/{name}": text.encode() for name, text in about.items() if text}
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join([*(_record_line(*file) for file in files.items()), f"{record},,\n"]).encode()
    wheel = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)  # with a fixed date
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel


def _sources() -> dict[str, Path]:
    """By their names in the wheel. Data that a user keeps among the code stays behind."""
    code = {
        path.relative_to(_ROOT).as_posix(): path
        for package in PACKAGES
        for path in (_ROOT / package).rglob("[!.]*")
        if path.is_file() and (path.suffix == ".py" or path.parent.name in DATA_FOLDERS)
    }
    return code | {f"ernie/configs/{name}/ernie_config.json": named_config(name) for name in NAMED_CONFIGS}


def _license(installed: Distribution) -> str | None:
    if (_ROOT / "setup.py").is_file() and (_ROOT / "LICENSE").is_file():
        return (_ROOT / "LICENSE").read_text(encoding="utf-8")
    return installed.read_text("licenses/LICENSE") or installed.read_text("LICENSE")


def _record_line(name: str, content: bytes) -> str:
    checksum = urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={checksum},{len(content)}\n"
