"""Prints the first of the named models that can be fetched, or nothing."""

import sys

from ernie.runtime.logs import show_progress
from ernie.weights import DownloadError, locate

if __name__ == "__main__":
    show_progress()
    for name in sys.argv[1:]:
        try:
            locate(name)
        except DownloadError as error:
            print(f"warning: {name} cannot be reached. {error}", file=sys.stderr)
        else:
            print(name)
            break
