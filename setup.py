from pathlib import Path

from setuptools import find_packages, setup

# Every lower bound is a version that scripts/test_lowest.sh installs and tests.
# `ernie export` passes these bounds on to a wheel for serving: see ernie/inference/export/serving_wheel.py.
ONNX = [
    "onnxruntime>=1.17",
    "paddle2onnx>=2.1; python_version<'3.13'",  # it has no later wheels
    "packaging",  # this and the next are imported undeclared
    "ml_dtypes",
]
SERVE = ["prometheus_client>=0.19", "pydantic>=2.5", "python-multipart>=0.0.18", "uvicorn>=0.29"]
SERVE += ["fastapi>=0.110.1"]  # the test client of 0.110.0 fails with httpx 0.28
TABLES = ["openpyxl>=3.1", "pyarrow>=14"]
DOCUMENTS = ["pypdfium2>=5.8", "pillow>=10.3"]  # older pypdfium2 misreads columns: turned ones, and Chinese ones
DOCUMENTS += ["lxml>=5.4", "inscriptis>=2.7.5", "cssselect2>=0.8", "tinycss2>=1.4"]  # Word and HTML
DOCUMENTS += ["olefile>=0.47", "compressed-rtf>=1.0.7", "striprtf>=0.0.29"]  # Outlook
DASHBOARD = ["tensorboardX>=2.6.2"]
TEST = ["pytest>=8", "pytest-xdist", "httpx>=0.25", "hypothesis", "pandas", "polars", "python-docx>=1.1"]
TEST += ["playwright"]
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
    package_data={
        "ernie.configs": ["*/ernie_config.json", "*/*/ernie_config.json"],
        "ernie.report": ["templates/*"],
        "ernie.reviewing": ["static/*"],
    },
    entry_points={"console_scripts": ["ernie = ernie.cli:main"]},
    install_requires=[
        "chardet>=7.8",  # 7.7 takes English with a few Chinese words in GBK for Windows-1252
        "cn2an>=0.5.24",
        "filelock>=3.12",
        "jinja2>=3.1",
        "huggingface_hub>=2.1.1",  # 2.0 gives up if a rate limit meets its listing of a repository
        "numba>=0.59",
        "numba<0.63; sys_platform == 'darwin' and platform_machine == 'x86_64'",  # the last with wheels for Intel Macs
        "numpy>=1.24.2,<2.4",  # with 2.4, Paddle's GradScaler fails at its first overflow
        "pooch>=1.8.2",
        "price-parser>=0.5.1",
        "psutil>=5.9.4",
        "python-dateutil>=2.8.2",
        "pyyaml>=6.0.1",
        "rapidfuzz>=3.9",
        "requests>=2.33",  # 2.31 warns on import that it does not know chardet 7
        "safetensors>=0.4",
        "scikit-learn>=1.3",
        "scipy>=1.11.1",
        "sentencepiece>=0.2.2",  # the first with character offsets
        "text2num>=3.0.1",
        "tokenizers>=0.23.3,<1",  # earlier ones exclude huggingface_hub 2, and 1.0 has no offsets
        "tqdm>=4.66",
        "urllib3>=2.0.7",  # with version 1, pooch takes a transfer that broke off for a whole file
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
