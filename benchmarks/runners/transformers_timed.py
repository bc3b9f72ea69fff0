"""A transformers encoder, fine-tuned on the documents' beginnings until the time limit, and served in int8.

It trains on the longest beginnings that leave time for an epoch, and answers from the first 512 tokens.
"""

import itertools
import time
from typing import Any

import numpy as np
import torch
from onnx_int8 import MeanOfStates, in_int8
from scipy.special import expit, softmax
from suite_job import Answer, Job
from transformers import AutoModel, AutoTokenizer

LENGTHS = (512, 384, 256, 192, 128, 96, 64)
BATCH, TIMED_TOKENS = 8, 128
RATE, HEAD_RATE, WARMUP_SHARE = 1e-4, 1e-3, 0.1

job = Job()
torch.manual_seed(0)
tokenizer = AutoTokenizer.from_pretrained(job.settings["model"])
# Dropout of attention weights would keep PyTorch from its fused kernel.
encoder = AutoModel.from_pretrained(job.settings["model"], attention_probs_dropout_prob=0.0)
encoder.get_input_embeddings().requires_grad_(False)  # updating the table would slow every step
deadline = time.monotonic() + job.settings["time_limit"]  # as for `ernie auto`, start-up is not counted


class Classifier(MeanOfStates):
    def __init__(self) -> None:
        super().__init__(encoder)
        self.head = torch.nn.Linear(encoder.config.hidden_size, len(job.names))

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        return self.head(super().forward(input_ids, attention_mask))


def prefixed(texts: list[str]) -> list[str]:
    return [job.settings["prefix"] + text for text in texts]


def backward(rows: np.ndarray, length: int) -> None:
    texts = prefixed([job.texts[row] for row in rows])
    batch = tokenizer(texts, truncation=True, max_length=length, padding=True, return_tensors="pt")
    loss = torch.nn.BCEWithLogitsLoss() if job.multi_label else torch.nn.CrossEntropyLoss()
    loss(model(batch["input_ids"], batch["attention_mask"]), torch.tensor(job.truth[rows]).float()).backward()


def affordable_length() -> int:
    tokens = np.array(list(map(len, tokenizer(job.texts, truncation=True, max_length=max(LENGTHS))["input_ids"])))
    longest = np.argsort(tokens)[-BATCH:]
    backward(longest[:1], min(LENGTHS))  # the first call is slow
    began = time.monotonic()
    backward(longest, TIMED_TOKENS)
    rate = np.minimum(tokens[longest], TIMED_TOKENS).sum() / (time.monotonic() - began)
    most = rate * (deadline - time.monotonic())
    return next((length for length in LENGTHS if np.minimum(tokens, length).sum() <= most), min(LENGTHS))


def train(length: int) -> int:
    """The number of steps. The warm-up and the linear decay follow the clock."""
    groups = [{"params": encoder.parameters(), "peak": RATE}, {"params": model.head.parameters(), "peak": HEAD_RATE}]
    optimizer, generator, began = torch.optim.AdamW(groups, fused=True), np.random.default_rng(0), time.monotonic()
    order = itertools.chain.from_iterable(generator.permutation(len(job.texts)) for _ in itertools.count())
    steps = 0
    while (done := (time.monotonic() - began) / (deadline - began)) < 1:
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * min(done / WARMUP_SHARE, (1 - done) / (1 - WARMUP_SHARE))
        optimizer.zero_grad()
        backward(np.fromiter(order, int, BATCH), length)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        steps += 1
    return steps


def predict(texts: list[str]) -> list[Answer]:
    logits = served(prefixed(texts))
    chances = expit(logits) if job.multi_label else softmax(logits, 1)
    return job.answers(chances, 0.5, chances)


model = Classifier().train()
length = affordable_length()
steps = train(length)
served = in_int8(model, tokenizer, max(LENGTHS), job.folder)
job.finish(predict, steps=steps, tokens_trained_on=length)
