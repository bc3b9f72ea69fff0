"""`ernie launch`, under the original's name."""

import sys

from ernie.cli import main

if __name__ == "__main__":
    sys.exit(main(["launch", *sys.argv[1:]]))
