"""Copies a worker's output to its log and perhaps the terminal, and remembers how it ended."""

import os
import select
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from tokenization.errors import InputError

STDOUT, STDERR = 1, 2
TAIL_BYTES = 1 << 14
PIPE_BYTES = 1 << 20  # more than a pipe holds


class Output:
    """Each stream has its own thread, so a terminal that takes no more cannot hold up the supervisor."""

    def __init__(self, log_path: Path, on_terminal: bool) -> None:
        self.log_path, self.on_terminal = log_path, on_terminal
        try:
            log_path.parent.mkdir(parents=True, exist_ok=True)
            self._log = log_path.open("ab", buffering=0)
        except OSError as error:
            raise InputError(f"--split_log_path {log_path.parent}: {error.strerror}. Choose another folder.") from None
        self._tails = {STDOUT: b"", STDERR: b""}
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []

    def follow(self, pipe: IO[bytes], stream: int) -> None:
        self._threads.append(threading.Thread(target=self._copy, args=(pipe, stream), daemon=True))
        self._threads[-1].start()

    def close(self) -> None:
        """Call it once the worker has ended."""
        self._closing.set()
        for thread in self._threads:
            thread.join()
        self._log.close()

    def last_lines(self, stream: int) -> list[str]:
        return [line for line in self._tails[stream].decode(errors="replace").splitlines() if line.strip()]

    def _copy(self, pipe: IO[bytes], stream: int) -> None:
        unfinished = b""  # the log takes whole lines, or the two streams would mix within one
        for data in self._read(pipe):
            self._tails[stream] = (self._tails[stream] + data)[-TAIL_BYTES:]
            unfinished += data
            end = len(unfinished) if len(unfinished) > TAIL_BYTES else unfinished.rfind(b"\n") + 1
            _write(self._log.fileno(), unfinished[:end])
            unfinished = unfinished[end:]
            if self.on_terminal:
                _write(stream, data)
        _write(self._log.fileno(), unfinished and unfinished + b"\n")

    def _read(self, pipe: IO[bytes]) -> Iterator[bytes]:
        """Until the pipe ends or `close` is called: a daemon that the worker started may keep the pipe open."""
        readable = select.poll()
        readable.register(pipe, select.POLLIN)
        with pipe:
            last_round = False
            while not last_round:
                last_round = self._closing.is_set()
                if readable.poll(0 if last_round else 200):
                    if not (data := os.read(pipe.fileno(), PIPE_BYTES)):
                        return
                    yield data


def _write(descriptor: int, data: bytes) -> None:
    with suppress(OSError):  # neither a full disk nor a closed terminal is worth a training run
        while data:
            try:
                data = data[os.write(descriptor, data) :]
            except BlockingIOError:
                select.select([], [descriptor], [])
