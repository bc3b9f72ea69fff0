"""Makes an export's folder the whole build context of an image that serves it."""

import logging
import sys
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from ernie.inference.export.serving_wheel import DISTRIBUTION, write_serving_wheel

log = logging.getLogger(__name__)

USER = "10001:10001"  # by number, so that Kubernetes can tell that it is not root

DOCKERFILE = """\
# Serves the model in this folder. `ernie export` wrote this file, and replaces it with the model.
#   docker build -t my-model .
#   docker run --rm -p 127.0.0.1:8000:8000 my-model
# The server has no authentication and no TLS.
FROM python:{python}-slim
WORKDIR /app

# Debian's packages. Scans need tesseract-ocr.
ARG SYSTEM_PACKAGES=""
RUN packages="{system_packages}$SYSTEM_PACKAGES"; [ -z "$packages" ] || {{ apt-get update \\
    && apt-get install -y --no-install-recommends $packages && rm -rf /var/lib/apt/lists/*; }}

# Uploads of PDFs, Word files, mail and HTML need EXTRAS=documents.
# The Hugging Face client comes with tokenizers, and an export downloads nothing.
ARG EXTRAS=""
COPY {wheel} ./
RUN python -m venv --without-pip venv \\
    && python -m pip --python venv install --no-cache-dir --no-compile "./{wheel}${{EXTRAS:+[$EXTRAS]}}" \\
    && python -m pip --python venv uninstall --yes huggingface_hub hf_xet
ENV PATH=/app/venv/bin:$PATH

{copies}
# A model that does not open fails the build. This also compiles just the modules that the server starts with.
RUN python -c "import ernie.cli, ernie.inference.serving.app, uvicorn; ernie.load('/app/model', device='cpu')"

ENV ERNIE_CACHE=/tmp/ernie-cache
USER {user}
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import http.client as h; \\
c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["ernie", "serve", "--model", "/app/model", "--host", "0.0.0.0", "--port", "8000"]
"""


def write_build_context(folder: Path, runtime: str | None) -> None:
    """Into a finished export. `runtime` is the format of its encoders, or None if it has none."""
    try:
        installed = distribution(DISTRIBUTION)
    except PackageNotFoundError:
        log.warning(
            "The export has no Dockerfile, because pip has not installed this toolkit and its requirements are "
            "unknown. To get one, run `pip install -e .` in the checkout, and export again."
        )
        return
    copies = _copy_instructions(folder)
    text = DOCKERFILE.format(
        python=f"{sys.version_info.major}.{sys.version_info.minor}",  # its Unicode tables decide what a word is
        system_packages="libgomp1 " if runtime == "paddle" else "",
        wheel=write_serving_wheel(folder, installed, runtime).name,
        copies="\n".join(copies),
        user=USER,
    )
    (folder / "Dockerfile").write_text(text, encoding="utf-8", newline="\n")


def _copy_instructions(folder: Path) -> list[str]:
    """By name, so that nothing that is later saved beside the model gets into the image."""
    paths = sorted(folder.iterdir())
    files = " ".join(path.name for path in paths if path.is_file())
    encoders = [f"{path.name} model/{path.name}/" for path in paths if path.is_dir()]
    return [f"COPY --chown={USER} {operands}" for operands in (f"{files} model/", *encoders)]
