from pathlib import Path

from setuptools import find_packages, setup

# Every lower bound is a version that scripts/test_lowest.sh installs and tests.
ONNX = [
    "onnxruntime>=1.17",
    "paddle2onnx>=2.1; python_version<'3.13'",  # it has no later wheels
    "packaging",  # this and the next are imported undeclared
    "ml_dtypes",
]
SERVE = ["fastapi>=0.110", "prometheus_client>=0.19", "pydantic>=2.5", "uvicorn>=0.29"]
TABLES = ["openpyxl>=3.1", "pyarrow>=14"]
DOCUMENTS = ["pypdfium2>=4.30", "python-docx>=1.1"]
DASHBOARD = ["tensorboardX>=2.6.2"]
TEST = ["pytest>=8", "pytest-xdist", "hypothesis", "pandas", "polars"]
CHECKS = ["ruff", "mypy", "types-PyYAML", "import-linter", "seqeval"]

setup(
    name="ernie-finetune",
    version="0.2.0",
    description="Fine-tune ERNIE and ERNIE-Doc encoders on whole documents, with PaddlePaddle",
    long_description=(Path(__file__).parent / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.10,<3.14",
    # Named, not discovered: other distributions ship packages called `tests`, `scripts` and `configs`.
    packages=[*find_packages(include=["ernie*", "reader*", "tokenization*"]), "ernie.configs"],
    package_dir={"ernie.configs": "configs"},
    package_data={"ernie.configs": ["*/ernie_config.json", "*/*/ernie_config.json"], "ernie.report": ["templates/*"]},
    entry_points={"console_scripts": ["ernie = ernie.cli:main"]},
    install_requires=[
        "chardet>=7.8",  # 7.7 takes English with a few Chinese words in GBK for Windows-1252
        "filelock>=3.12",
        "httpx>=0.25",
        "jinja2>=3.1",
        "huggingface_hub>=0.25",
        "numba>=0.59",
        "numpy>=1.24.2,<2.4",  # with 2.4, Paddle's GradScaler fails at its first overflow
        "psutil>=5.9.4",
        "pyyaml>=6.0.1",
        "safetensors>=0.4",
        "scikit-learn>=1.3",
        "scipy>=1.11.1",
        "sentencepiece>=0.2.2",  # the first with character offsets
        "tokenizers>=0.20,<1",  # 1.0 has no offsets
        "tqdm>=4.66",
    ],
    # The two Paddle wheels overwrite each other, so neither is a plain dependency. Both import setuptools.
    extras_require={
        "cpu": ["paddlepaddle>=3.0,<4", "setuptools"],  # 3.0 is the last for Intel Macs
        "gpu": ["paddlepaddle-gpu>=2.6.2", "protobuf<7", "setuptools"],  # 2.6.2's fleet fails with protobuf 7
        "onnx": ONNX,
        "serve": SERVE,
        "tables": TABLES,
        "documents": DOCUMENTS,
        "dashboard": DASHBOARD,
        "test": TEST,
        "dev": [*ONNX, *SERVE, *TABLES, *DOCUMENTS, *DASHBOARD, *TEST, *CHECKS],
    },
)
