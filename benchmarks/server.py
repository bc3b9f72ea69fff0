"""The server's throughput under many clients, and its delay behind a huge request. Prints one JSON object.

python benchmarks/server.py --model output/imdb/best --data data/imdb/test.txt
"""

import argparse
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np

import ernie
from benchmarks.common import CHECKOUT, hardware
from reader import read_records

CLIENTS, TEXTS, SHORT, HUGE = 16, 480, 250, 9_000_000  # the last two in characters


def ask(connection: HTTPConnection, text: str) -> dict[str, Any]:
    connection.request("POST", "/predict", json.dumps({"texts": [text]}).encode())
    return json.load(connection.getresponse())["predictions"][0]


def client(port: int, texts: list[str]) -> list[dict[str, Any]]:
    connection = HTTPConnection("127.0.0.1", port)
    return [ask(connection, text) for text in texts]


def delays_behind(port: int, huge: str, short: str) -> list[float]:
    """For 15 seconds from its arrival, so while it is parsed and tokenized too. Then its client leaves."""
    large, small, delays = HTTPConnection("127.0.0.1", port), HTTPConnection("127.0.0.1", port), list[float]()
    large.request("POST", "/predict", json.dumps({"texts": [huge]}))
    while sum(delays) < 15:
        began = time.perf_counter()
        ask(small, short)
        delays.append(time.perf_counter() - began)
    large.close()
    return delays


def measure(port: int, source: str, reviews: list[str]) -> dict[str, Any]:
    texts, model, shares = [text[:SHORT] for text in reviews[:TEXTS]], ernie.load(source), []
    model.predict(texts[:8])
    for _ in range(3):
        began = time.perf_counter()
        expected = model.predict(texts)
        between = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as clients:
            parts = list(clients.map(lambda own: client(port, own.tolist()), np.array_split(texts, CLIENTS)))
        shares.append((between - began) / (time.perf_counter() - between))
    found = [answer for part in parts for answer in part]
    ours, theirs = ([list(one["probabilities"].values()) for one in side] for side in (found, expected))
    delays = delays_behind(port, " ".join(reviews)[:HUGE], texts[0])
    return {
        "hardware": hardware(),
        "share_of_bulk_throughput": sorted(shares),
        "largest_difference": np.abs(np.subtract(ours, theirs)).max(),
        "seconds_behind_huge": {"median": np.median(delays), "most": max(delays)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", type=Path, default=Path("output/imdb/best"))
    parser.add_argument("--data", default="data/imdb/test.txt", help="9 MB of real reviews or more")
    arguments = parser.parse_args()
    reviews = [record.text for record in read_records(arguments.data, labelled=False)]
    command = [sys.executable, "-m", "ernie", "serve", "--model", str(arguments.model.resolve()), "--port", "0"]
    with subprocess.Popen(command, cwd=CHECKOUT, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            port = next(int(found[1]) for line in server.stderr if (found := re.search(r"127.0.0.1:(\d+)", line)))
            print(json.dumps(measure(port, str(arguments.model), reviews)))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
