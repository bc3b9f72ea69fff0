"""Carries out an export's Dockerfile without Docker, and checks its server's answers and its environment's size.

A temporary folder stands in for /app, this Python for the base image, and a free port on loopback for 0.0.0.0:8000.
Debian's packages are not installed. It needs only the standard library and pip.
"""

import argparse
import json
import math
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

START_SECONDS = 120


class Image:
    def __init__(self, context: Path, root: Path, build_arguments: dict[str, str]) -> None:
        self.context, self.app, self.build_arguments = context, root / "app", build_arguments
        self.user: dict[str, Any] = {}  # for subprocess
        self.commands: dict[str, list[str]] = {}
        root.chmod(0o755)
        (python := root / "python").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
        python.chmod(0o755)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "ERNIE"))}
        self.environment = inherited | {"PATH": f"{root}:{os.defpath}"}  # pip keeps this machine's index
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._stand_ins = {"/app": self.app, "/tmp": root / "tmp", "0.0.0.0": "127.0.0.1", "8000": self.port}
        (root / "tmp").mkdir()
        (root / "tmp").chmod(0o1777)

    def build(self) -> None:
        text = re.sub(r"(?m)^#.*\n|\\\n", "", (self.context / "Dockerfile").read_text(encoding="utf-8"))
        text = re.sub(r"(?<![\w.])(/app|/tmp|0\.0\.0\.0|8000)\b", lambda found: str(self._stand_ins[found[0]]), text)
        for line in filter(None, text.splitlines()):
            self._carry_out(*line.split(" ", 1))

    def _carry_out(self, instruction: str, rest: str) -> None:
        if instruction == "WORKDIR" and rest == str(self.app):
            self.app.mkdir()
        elif instruction in ("ARG", "ENV"):
            name, value = shlex.split(rest)[0].split("=", 1)
            self.environment[name] = self.build_arguments.get(name, value).replace("$PATH", self.environment["PATH"])
        elif instruction == "COPY":
            self._copy(rest.split())
        elif instruction == "RUN":
            only_parse = ["-n"] if "apt-get" in rest else []  # it would change this machine
            self.run(["sh", *only_parse, "-c", rest], stdout=subprocess.DEVNULL).check_returncode()
        elif instruction == "USER":
            self._become(*map(int, rest.split(":")))
        elif instruction in ("CMD", "HEALTHCHECK"):
            self.commands[instruction] = json.loads(rest[rest.index("[") :])
        elif instruction not in ("FROM", "EXPOSE"):
            sys.exit(f"{instruction} {rest}: this script cannot carry that out.")

    def _copy(self, operands: list[str]) -> None:
        owner = operands.pop(0).removeprefix("--chown=").split(":") if operands[0].startswith("--chown=") else None
        *sources, target = operands
        (folder := self.app / target).mkdir(parents=True, exist_ok=True)
        for source in (self.context / name for name in sources):
            for path in source.iterdir() if source.is_dir() else [source]:
                copy = shutil.copy(path, folder)
                if owner and os.geteuid() == 0:
                    os.chown(copy, *map(int, owner))

    def _become(self, user: int, group: int) -> None:
        self.user = {"user": user, "group": group, "extra_groups": []}
        try:
            self.run([sys.executable, "-c", ""]).check_returncode()
        except (PermissionError, subprocess.CalledProcessError):
            print(f"This Python cannot be started as user {user}, so the server runs as the present user.")
            self.user = {}

    def run(self, command: list[str], **options: Any) -> subprocess.CompletedProcess:
        return subprocess.run(command, cwd=self.app, env=self.environment, **self.user, **options)

    def is_healthy(self) -> bool:
        return self.run(self.commands["HEALTHCHECK"], stderr=subprocess.DEVNULL).returncode == 0

    def answer(self, rows: list[Any]) -> list[Any]:
        """Starts the server, asks it, and stops it as `docker stop` does."""
        assert not self.is_healthy(), "the health check passes without a server"
        with subprocess.Popen(self.commands["CMD"], cwd=self.app, env=self.environment, **self.user) as server:
            try:
                deadline = time.monotonic() + START_SECONDS
                while not self.is_healthy():
                    assert server.poll() is None and time.monotonic() < deadline, "the server did not start"
                    time.sleep(0.5)
                connection = HTTPConnection("127.0.0.1", self.port, timeout=START_SECONDS)
                connection.request("POST", "/predict", json.dumps({"rows": rows}), {"Content-Type": "application/json"})
                reply = json.load(connection.getresponse())
                connection.close()
            finally:
                server.terminate()
        assert "predictions" in reply and server.returncode == 0, (reply, server.returncode)
        return reply["predictions"]


def alike(ours: Any, theirs: Any) -> bool:
    """But for rounding, and for ids, which the server numbers."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(alike(ours[key], theirs[key]) for key in ours if key != "id")
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(alike, ours, theirs))
    return math.isclose(ours, theirs, abs_tol=1e-3) if isinstance(ours, float) else ours == theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    parser.add_argument("input", type=Path, help="documents, as JSON Lines")
    parser.add_argument("answers", type=Path, help="what `ernie predict` wrote for them with the source model")
    parser.add_argument("--build-arg", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--max_mb", type=int, default=math.inf, help="the environment must be smaller")
    flags = parser.parse_args()
    rows, expected = (list(map(json.loads, path.read_bytes().splitlines())) for path in (flags.input, flags.answers))
    with tempfile.TemporaryDirectory() as root:
        image = Image(flags.export, Path(root), dict(one.split("=", 1) for one in flags.build_arg))
        image.build()
        found = image.answer(rows)
        megabytes = int(subprocess.check_output(["du", "-sm", image.app / "venv"]).split()[0])
    if not (found and alike(found, expected)):
        sys.exit(f"The server's answers differ from the model's:\n{found}\n{expected}")
    print(f"The server gave the model's {len(found)} answers, from an environment of {megabytes} MB.")
    if megabytes >= flags.max_mb:
        sys.exit(f"The environment must be under {flags.max_mb} MB.")


if __name__ == "__main__":
    main()
