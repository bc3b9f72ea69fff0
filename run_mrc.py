"""`ernie train --task span_qa`, under the original's name."""

import sys

from ernie.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "--task", "span_qa", *sys.argv[1:]]))
