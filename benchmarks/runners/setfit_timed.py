"""SetFit within the time limit: contrastive steps until only the time for embedding and for the head is left.

Its loss, pair sampling and learning rate are its defaults. The rest is sized for one core, where its default step of
16 pairs at the encoder's full length would leave time for a dozen steps. Like SetFit, it reads a document's beginning.
It answers in int8.
"""

import time
from typing import Any

import numpy as np
from datasets import Dataset
from onnx_int8 import MeanOfStates, in_int8
from sentence_transformers import SentenceTransformer
from setfit import SetFitModel, Trainer, TrainingArguments
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize
from suite_job import Answer, Job
from timed_search import search
from transformers import TrainerCallback

STEP_PAIRS, STEP_TOKENS = 8, 128  # pairs in a contrastive step, and the tokens of each text in it
MAX_STEPS_PER_SECOND = 5  # it only bounds the pairs that are drawn beforehand
WARMUP_SHARE = 0.1
LENGTHS = (512, 384, 256, 192, 128, 64)  # tokens that are embedded: the first that MAX_EMBEDDING_SHARE allows
MAX_EMBEDDING_SHARE, MAX_HEAD_SHARE, TIMING_SHARE = 0.5, 0.15, 0.01  # of the time limit
TOKEN_CHARACTERS = 8  # more than text averages: a document is cut by it, so that its unread rest is not tokenized
EMBEDDING_BATCH, TIMED_TOKENS = 8, 256
EMBEDDING_MARGIN = 1.1  # for padding, and since timings vary
STRENGTHS = (0.03, 0.3, 0.003, 3)  # the first wins a tie
REAL_FIT_COST = 3  # in fits on random vectors, which converge sooner

job = Job()
# Dropout of attention weights would keep PyTorch from its fused kernel.
body = SentenceTransformer(job.settings["model"], device="cpu", config_kwargs={"attention_probs_dropout_prob": 0.0})
time_limit = job.settings["time_limit"]
deadline = time.monotonic() + time_limit  # as for `ernie auto`, start-up and the download are not counted


def prepared(texts: list[str]) -> list[str]:
    return [job.settings["prefix"] + text[: TOKEN_CHARACTERS * max(LENGTHS)] for text in texts]


def embed(texts: list[str], length: int) -> np.ndarray:
    body.max_seq_length = length
    return body.encode(texts, batch_size=EMBEDDING_BATCH, normalize_embeddings=True, show_progress_bar=False)


def estimate_embedding_seconds(texts: list[str]) -> dict[int, float]:
    """For each of LENGTHS, from timing a batch of the longest texts."""
    tokens = np.array(list(map(len, body.tokenizer(texts, truncation=True, max_length=max(LENGTHS))["input_ids"])))
    longest, width = np.argsort(tokens)[-EMBEDDING_BATCH:], body[0].auto_model.config.hidden_size

    def work(counts: np.ndarray, length: int) -> float:
        read = np.minimum(counts, length)
        return float((read * (1 + read / (6 * width))).sum())  # the second term is attention's

    embed(texts[:1], min(LENGTHS))  # the first call is slow
    began, batches = time.monotonic(), 0
    while not batches or time.monotonic() < began + TIMING_SHARE * time_limit:
        embed([texts[row] for row in longest], TIMED_TOKENS)
        batches += 1
    rate = (time.monotonic() - began) / (batches * work(tokens[longest], TIMED_TOKENS))
    return {length: EMBEDDING_MARGIN * rate * work(tokens, length) for length in LENGTHS}


class Head:
    """SetFit's logistic regression, one label against the rest if there are several. A fold may lack a label."""

    def __init__(self, strength: float, vectors: np.ndarray, truth: np.ndarray) -> None:
        self.scaler = StandardScaler()  # E5's vectors differ so little that an unscaled head would underfit
        vectors = self.scaler.fit_transform(vectors)
        targets = truth.T if job.multi_label else [truth.argmax(1)]
        self.constant = truth.all(0).astype(float)
        self.models = {
            column: LogisticRegression(C=strength, max_iter=200, tol=1e-3).fit(vectors, target)
            for column, target in enumerate(targets)
            if target.min() < target.max()
        }

    def probabilities(self, vectors: np.ndarray) -> np.ndarray:
        vectors, found = self.scaler.transform(vectors), np.tile(self.constant, (len(vectors), 1))
        for column, model in self.models.items():
            if job.multi_label:
                found[:, column] = model.predict_proba(vectors)[:, 1]
            else:
                found[:, model.classes_] = model.predict_proba(vectors)
        return found


def estimate_head_seconds() -> float:
    """For its search and its final fit. The search shortens itself if this is too little."""
    shape = len(job.texts), body[0].auto_model.config.hidden_size
    began = time.monotonic()
    Head(STRENGTHS[0], np.random.default_rng(0).normal(size=shape).astype(np.float32), job.truth)
    fits = len(STRENGTHS) * len(job.splits()) + 1
    return min(REAL_FIT_COST * fits * (time.monotonic() - began), MAX_HEAD_SHARE * time_limit)


class Clock(TrainerCallback):
    """SetFit's warm-up and linear decay, over the time until `end` since the number of steps is not known."""

    def __init__(self, end: float, learning_rate: float) -> None:
        self.end, self.learning_rate, self.steps = end, learning_rate, 0
        self.began = self.step_seconds = 0.0

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        self.began = time.monotonic()

    def on_step_begin(self, *_: Any, optimizer: Any, **__: Any) -> None:
        done = (time.monotonic() + self.step_seconds / 2 - self.began) / max(self.end - self.began, 1e-9)
        for group in optimizer.param_groups:
            group["lr"] = self.learning_rate * max(0, min(done / WARMUP_SHARE, (1 - done) / (1 - WARMUP_SHARE)))

    def on_step_end(self, _arguments: Any, _state: Any, control: Any, **__: Any) -> None:
        self.steps += 1
        self.step_seconds = (time.monotonic() - self.began) / self.steps
        control.should_training_stop |= time.monotonic() + self.step_seconds > self.end


def train_body(texts: list[str], end: float) -> int:
    """The number of steps that there was time for."""
    if time.monotonic() >= end:
        return 0
    # Updating the table of word vectors, most of the multilingual encoder, would slow every step.
    body[0].auto_model.get_input_embeddings().requires_grad_(False)
    body.max_seq_length, texts = STEP_TOKENS, [text[: TOKEN_CHARACTERS * STEP_TOKENS] for text in texts]
    arguments = TrainingArguments(
        output_dir=str(job.folder / "run"),
        batch_size=STEP_PAIRS,
        max_steps=int(MAX_STEPS_PER_SECOND * time_limit),
        save_strategy="no",
        report_to="none",
        show_progress_bar=False,
    )
    labels = (job.truth.astype(int) if job.multi_label else job.truth.argmax(1)).tolist()
    model = SetFitModel(body, LogisticRegression(), multi_target_strategy="one-vs-rest" if job.multi_label else None)
    clock, documents = Clock(end, arguments.body_embedding_learning_rate), {"text": texts, "label": labels}
    trainer = Trainer(model=model, args=arguments, train_dataset=Dataset.from_dict(documents), callbacks=[clock])
    trainer.train_embeddings(texts, labels, args=arguments)
    return clock.steps


def trial(strength: float, rows: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    return Head(strength, vectors[rows], job.truth[rows]).probabilities(vectors[held_out])


def predict(texts: list[str]) -> list[Answer]:
    chances = head.probabilities(normalize(served(prepared(texts))))
    return job.answers(chances, choice.threshold, chances)


train_texts = prepared(job.texts)
embedding_seconds = estimate_embedding_seconds(train_texts)
length = next((one for one in LENGTHS if embedding_seconds[one] <= MAX_EMBEDDING_SHARE * time_limit), min(LENGTHS))
steps = train_body(train_texts, deadline - embedding_seconds[length] - estimate_head_seconds())
vectors = embed(train_texts, length)
choice = search(job, dict.fromkeys(STRENGTHS, 1.0), trial, deadline)
head = Head(choice.setting, vectors, job.truth)
facts = {"steps": steps, "tokens_read": length, "seconds_to_spare": deadline - time.monotonic()}
served = in_int8(MeanOfStates(body[0].auto_model), body.tokenizer, length, job.folder)
job.finish(predict, **choice._asdict() | {"setting": {"C": choice.setting}}, **facts)
