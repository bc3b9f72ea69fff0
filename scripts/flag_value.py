"""flag_value.py NAME,NAME... FLAGS: prints the first of the named training flags that FLAGS or their --config give."""

import sys

from ernie.cli.flags import parse_flags
from ernie.options import TrainOptions
from tokenization import InputError

if __name__ == "__main__":
    try:
        flags = parse_flags("train", "", TrainOptions, sys.argv[2:])
        TrainOptions.parse(flags)  # a mistake shows before anything is downloaded
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    print(next(filter(None, map(flags.get, sys.argv[1].split(","))), ""))
