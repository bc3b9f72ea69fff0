"""PaddleNLP's ERNIE-Doc, fed as its example feeds it: windows padded to 512, and memory kept by batch row."""

from typing import Any

import numpy as np
import paddle
from paddlenlp.transformers import ErnieDocConfig, ErnieDocForSequenceClassification
from timing import read_job, take_turns

job = read_job()
if job["threads"]:
    paddle.base.core.set_num_threads(job["threads"])
config = job["config"]
length, slots, width = config["max_position_embeddings"], config["memory_len"], config["hidden_size"]
model = ErnieDocForSequenceClassification(
    ErnieDocConfig(**config, attention_dropout_prob=0.0, relu_dropout=0.0, num_labels=2, classifier_dropout=0.1)
)
optimizer = paddle.optimizer.AdamW(1e-5, parameters=model.parameters(), grad_clip=paddle.nn.ClipGradByGlobalNorm(1.0))
positions = [*range(2 * length + slots - 1, length - 1, -1), *range(length)]


def batch_of(windows: list[list[int]]) -> dict[str, Any]:
    ids, mask = np.full((len(windows), length, 1), job["pad_id"]), np.zeros((len(windows), length, 1), np.float32)
    for row, window in enumerate(windows):
        places = [*range(len(window) - 1), length - 1]  # [CLS] comes last, after the padding
        ids[row, places, 0], mask[row, places] = window, 1
    arrays = {
        "input_ids": ids,
        "token_type_ids": np.zeros_like(ids),
        "position_ids": np.tile(np.array(positions)[:, None], (len(windows), 1, 1)),
        "attn_mask": mask,
    }
    return {name: paddle.to_tensor(array) for name, array in arrays.items()}


def read(batches: list[dict[str, Any]], training: bool) -> None:
    model.train() if training else model.eval()
    memories = [paddle.zeros([len(batches[0]["input_ids"]), slots, width])] * config["num_hidden_layers"]
    for batch in batches:
        rows = len(batch["input_ids"])
        with paddle.set_grad_enabled(training):
            logits, memories = model(**batch, memories=[memory[:rows] for memory in memories])
        if training:
            paddle.nn.functional.cross_entropy(logits, paddle.arange(rows) % 2).backward()
            optimizer.step()
            optimizer.clear_grad()


# As many optimizer steps as we take, and no filler rows: every row that it computes is a real window.
windows = job["segments"]
batches = [batch_of([windows[n] for n in part]) for part in np.array_split(range(len(windows)), job["steps"])]
read([batch_of(windows[:1])], training=True)
take_turns({"train": lambda: read(batches, training=True), "predict": lambda: read(batches, training=False)})
