"""Set-up's choice of Paddle, with a stand-in nvidia-smi, and real pip on a loopback index of empty wheels."""

import io
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import CHECKOUT, python

from ernie.runtime import wheels

V100 = ("Tesla V100-SXM2-16GB", "7.0", "535.104.05")
A100 = ("NVIDIA A100-SXM4-40GB", "8.0", "550.54.15")
H100 = ("NVIDIA H100 80GB HBM3", "9.0", "560.35.03")
RTX_5090 = ("NVIDIA GeForce RTX 5090", "12.0", "575.64")
BUILDS = ("cu118", "cu126", "cu129")


def offer(server, folder, name, version):
    """A wheel whose only file tells which folder it came from."""
    stem, content = f"{name.replace('-', '_')}-{version}", io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        wheel.writestr("origin.txt", f"{folder} {name}")
        wheel.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    file = f"{stem}-py3-none-any.whl"
    server.files[f"/{folder}/{name}/"] = f'<!DOCTYPE html><a href="{file}">{file}</a>'.encode()
    server.files[f"/{folder}/{name}/{file}"] = content.getvalue()


@pytest.fixture
def install(server, cards, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    offer(server, "pypi", "paddlepaddle", "3.3.1")
    offer(server, "pypi", "paddlepaddle-gpu", "2.6.2")
    (tmp_path / "lib").mkdir()

    def run(rows, builds=BUILDS, system_cuda=False):
        cards(*rows)
        for build in builds:
            offer(server, build, "paddlepaddle-gpu", "3.3.1")
        if system_cuda:  # any shared library loads under those names
            import _ctypes

            for library in ("libcublas.so.11", "libcudnn.so.8"):
                shutil.copy(_ctypes.__file__, tmp_path / "lib" / library)
        variables = {
            "ERNIE_PADDLE": "",
            "ERNIE_PADDLE_INDEX": server.url,
            "LD_LIBRARY_PATH": str(tmp_path / "lib"),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_INDEX_URL": f"{server.url}/pypi",
            "PIP_NO_CACHE_DIR": "1",
            "PIP_TARGET": str(tmp_path / "site"),
        }
        result = python(CHECKOUT / "scripts/install_paddle.py", env=variables)
        assert result.returncode == 0, result.stderr
        origin = (tmp_path / "site/origin.txt").read_text()
        assert result.stdout.strip() == ("gpu" if origin.endswith("gpu") else "cpu")
        return origin, [line for line in result.stderr.splitlines() if line.startswith("warning")]

    return run


@pytest.mark.parametrize(
    ("rows", "builds", "expected"),
    [
        ([V100], BUILDS, "cu118"),
        ([A100], BUILDS, "cu126"),
        ([H100], BUILDS, "cu126"),
        ([H100], ["cu118", "cu129"], "cu129"),
        ([(*H100[:2], "535.104.05")], BUILDS, "cu126"),
        ([("Tesla P100-PCIE-16GB", "6.0", "560.35.03")], BUILDS, "cu118"),
        ([RTX_5090], BUILDS, "cu129"),
        ([(*A100[:2], "575.64"), RTX_5090], BUILDS, "cu129"),
        ([("Tesla T4", "7.5", "470.82.01")], BUILDS, "cu118"),
    ],
)
@pytest.mark.slow
def test_a_card_gets_the_build_that_has_its_kernels(install, rows, builds, expected):
    assert install(rows, builds) == (f"{expected} paddlepaddle-gpu", [])


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="2.6.2 has no wheel for this Python")
@pytest.mark.slow
def test_the_old_wheel_is_taken_only_with_the_systems_cuda(install):
    assert install([A100], builds=(), system_cuda=True) == ("pypi paddlepaddle-gpu", [])


@pytest.mark.parametrize(
    ("card", "builds", "system_cuda", "reason"),
    [
        (A100, (), False, "/cu126/"),
        (H100, (), True, "could not be installed"),
        ((*H100[:2], "520.61.05"), BUILDS, True, "update the NVIDIA driver to 525"),
        ((*V100[:2], "418.87.01"), BUILDS, True, "update the NVIDIA driver to 450"),
        (("Tesla M60", "5.2", "535.104.05"), BUILDS, True, "compute capability 6.0"),
    ],
)
@pytest.mark.slow
def test_otherwise_it_is_the_cpu_with_one_line_of_reason(install, card, builds, system_cuda, reason):
    origin, [warning] = install([card], builds, system_cuda)
    assert origin == "pypi paddlepaddle" and card[0] in warning and reason in warning


@pytest.mark.parametrize(
    ("capability", "driver", "expected"),
    [
        (9.0, 525, ["cu126", "cu129"]),
        (9.0, 520, []),
        (8.0, 535, ["cu118", None, "cu126", "cu129"]),  # those that need no minor-version compatibility come first
        (8.0, 550, ["cu126", "cu129", "cu118", None]),
        (6.0, 560, ["cu118"]),  # PyPI's wheel has no kernels for a P100
    ],
)
def test_the_order_of_builds_for_a_card_and_its_driver(capability, driver, expected, monkeypatch):
    monkeypatch.setattr(wheels, "_system_runs_pypi_wheel", lambda: True)
    monkeypatch.setattr(wheels.platform, "machine", lambda: "x86_64")
    assert [wheel.cuda for wheel in wheels.fitting_wheels([wheels.Card("a card", capability, driver)])] == expected


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        ({"python3": 11, "python3.12": 12}, "python3"),
        ({"python3": 14, "python3.11": 11}, "python3.11"),
        ({"python3": 13, "python3.10": 10}, "python3.10"),
        ({"python3": 13}, "python3"),
        ({"python3": 9}, None),
    ],
)
def test_set_up_finds_a_python_that_has_wheels(fake_program, versions, expected):
    for name in ("python", "python3", *(f"python3.{minor}" for minor in range(10, 14))):
        pretend = f"import sys; sys.version_info = (3, {versions.get(name, 0)}); "
        fake_program(name, f'exec "{sys.executable}" -S -c "{pretend}$2"')
    command = ["bash", "-c", 'source "$0"; find_python', CHECKOUT / "scripts/setup.sh"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout.strip() == expected if expected else "Install Python 3.12" in result.stderr
