"""`ernie train`, under the original's name."""

import sys

from ernie.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
