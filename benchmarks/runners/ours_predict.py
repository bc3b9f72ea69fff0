"""Our prediction, from raw text, and the speed of a large matrix product in the same process."""

import json

from timing import read_job, seconds

import ernie

job = read_job()
model = ernie.load(job["folder"], device="cpu")
model.predict(job["texts"][:4])
predict = seconds(lambda: model.predict(job["texts"]), job["repeats"])

import paddle  # noqa: E402 (after ernie has started it)

matrix = paddle.randn([2048, 2048])
print(json.dumps({"predict": predict, "peak_flops": 2 * 2048**3 / min(seconds(lambda: matrix @ matrix, 20))}))
