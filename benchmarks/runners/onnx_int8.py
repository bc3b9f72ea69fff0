"""A transformers encoder in its fastest form on a CPU: exported to ONNX, and quantized to int8."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic

BATCH_TOKENS = 512  # larger batches leave the cache
NAMES = ["input_ids", "attention_mask"]


class MeanOfStates(torch.nn.Module):
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:  # [B, W] -> [B, H]
        states = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        return (states * attention_mask.unsqueeze(2)).sum(1) / attention_mask.sum(1, keepdim=True)


def in_int8(model: Any, tokenizer: Any, length: int, folder: Path) -> Callable[[list[str]], np.ndarray]:
    """From texts to what `model` gives for their first `length` tokens. Texts of a similar length share a batch."""
    plain, small = folder / "float32.onnx", folder / "int8.onnx"
    sample = tokenizer(["a short text", "a"], padding=True, return_tensors="pt")
    axes = {name: {0: "rows", 1: "width"} for name in NAMES}
    inputs = tuple(sample[name] for name in NAMES)
    torch.onnx.export(model.eval(), inputs, plain, input_names=NAMES, dynamic_axes=axes, dynamo=False)
    quantize_dynamic(plain, small, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(str(small), settings)

    def outputs(texts: list[str]) -> np.ndarray:
        ids, found = tokenizer(texts, truncation=True, max_length=length)["input_ids"], dict[int, np.ndarray]()
        waiting = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
        while waiting:
            count = max(1, BATCH_TOKENS // len(ids[waiting[0]]))
            rows, waiting = waiting[:count], waiting[count:]
            batch = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="np")
            found.update(zip(rows, session.run(None, {name: batch[name] for name in NAMES})[0], strict=True))
        return np.array([found[row] for row in range(len(ids))])

    return outputs
