"""Times a trained model of ours as the peers are timed: loaded already, from raw texts to answers."""

from suite_job import Job

import ernie

job = Job()
model = ernie.load(job.folder / "run/best")
model.predict(job.test_texts[:1])  # an encoder may be opened on first use
job.finish(lambda texts: model.predict(texts, explain=job.settings["explain"]))
