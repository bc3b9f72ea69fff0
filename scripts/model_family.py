"""model_family.py FLAGS: prints the family of the model that these training flags choose, such as ernie_doc."""

import logging
import sys
from contextlib import suppress

from ernie.cli.flags import parse_flags
from ernie.models.loading import load_weights, read_config
from ernie.options import TrainOptions
from ernie.tasks.spec import overrides_in
from ernie.weights.published import PUBLISHED
from ernie.weights.sources import local_path
from tokenization import InputError

if __name__ == "__main__":
    logging.disable()
    with suppress(InputError):  # training reports it
        options = TrainOptions.parse(parse_flags("train", "", TrainOptions, sys.argv[1:]))
        source = options.weights_source or options.init_pretraining_params
        if source in PUBLISHED and not local_path(source):
            config = read_config(PUBLISHED[source].config)
        elif source:
            config = load_weights(source, overrides_in(options)).config
        else:
            config = read_config(options.ernie_config_path or "")
        print(config.architecture)
