"""PaddleNLP's layout: one pickled dict of arrays."""

from pathlib import Path

import numpy as np

from ernie.weights.pickles import AllowListUnpickler, reporting_damage
from ernie.weights.tensor_files import Tensors, widen_bfloat16
from tokenization.errors import InputError


def read_pdparams(path: Path) -> Tensors:
    with reporting_damage(path), path.open("rb") as file:
        state = AllowListUnpickler(file, path).load()
    tensors = {}
    for name, value in state.items() if isinstance(state, dict) else ():
        if isinstance(value, tuple) and len(value) == 2:  # (Paddle's generated name, values)
            value = value[1]
        if isinstance(value, np.ndarray):
            value = value.view(np.ndarray)
            tensors[str(name)] = widen_bfloat16(value) if value.dtype == np.uint16 else value
    if not tensors:
        raise InputError(f"{path}: holds no named tensors. Give a file with a model's state dict.")
    return tensors
