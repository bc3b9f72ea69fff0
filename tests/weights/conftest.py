import shutil
from pathlib import Path

import pytest

from ernie.weights import downloads

CHECKOUT = Path(__file__).resolve().parents[2]
FIXTURES = CHECKOUT / "tests" / "fixtures"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ERNIE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(downloads, "ATTEMPTS", 1)  # pooch pauses for seconds between attempts
    return tmp_path / "cache"


@pytest.fixture
def static():
    return FIXTURES / "reference" / "static"


@pytest.fixture
def paddlenlp():
    return FIXTURES / "reference" / "paddlenlp"


@pytest.fixture
def huggingface():
    return FIXTURES / "huggingface"


@pytest.fixture
def shared_reference():
    folder = CHECKOUT.parent / "shared" / "reference"
    if not folder.is_dir():
        pytest.skip("the full recordings are not beside the checkout")
    return folder


@pytest.fixture
def copy(tmp_path):
    """Copies a fixture's folder, for a test to damage."""
    return lambda folder: Path(shutil.copytree(folder, tmp_path / folder.name))
