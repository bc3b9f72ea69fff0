"""SetFit with its own defaults, except that its steps are capped and its head's strength is cross-validated.

It reads as much of a document as its encoder's settings allow: the first 256 tokens, or 128 for the multilingual one.
"""

import time

from datasets import Dataset
from sentence_transformers import SentenceTransformer
from setfit import SetFitModel, Trainer, TrainingArguments
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from suite_job import Job

job = Job()
names = sorted(set(job.labels))
head = GridSearchCV(LogisticRegression(max_iter=300), {"C": [0.1, 1, 10, 100]})
model = SetFitModel(SentenceTransformer(job.settings["model"], device="cpu"), head)
arguments = TrainingArguments(
    output_dir=str(job.folder / "run"), max_steps=job.settings["max_steps"], save_strategy="no", report_to="none"
)
documents = Dataset.from_dict({"text": job.texts, "label": list(map(names.index, job.labels))})
Trainer(model=model, args=arguments, train_dataset=documents).train()
trained_at = time.time()

answers = ({"label": names[number]} for number in model.predict(job.test_texts, as_numpy=True, use_labels=False))
job.finish(answers, trained_at, **head.best_params_, tokens_read=model.model_body.max_seq_length)
