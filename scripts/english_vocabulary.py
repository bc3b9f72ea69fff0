"""Derives ERNIE-Doc's English vocabulary files under configs/, from RoBERTa's and GPT-2's on the hub."""

import sys
from pathlib import Path

from ernie.weights import derive_english_vocabulary
from tokenization import InputError

if __name__ == "__main__":
    try:
        for size in ("base", "large"):
            derive_english_vocabulary(Path(__file__).parents[1] / "configs" / size / "en")
    except InputError as error:  # only ERNIE-Doc needs them, so set-up goes on
        print(f"warning: no English vocabulary yet. {error} Run {sys.argv[0]} to try again.", file=sys.stderr)
