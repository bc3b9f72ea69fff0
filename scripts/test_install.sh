#!/usr/bin/env bash
# Installs the package into a new environment, from a wheel and then from a git URL, and uses it outside the checkout.
# It also carries out the Dockerfile of an export that the installed package wrote.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'wait; rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE "${!GIT_@}"
export CUDA_VISIBLE_DEVICES=

# A repository of the files as they stand, committed or not.
git init --quiet --bare repository.git
snapshot=(git --git-dir "$work/repository.git" --work-tree "$root" -c user.name=test -c user.email=test@example.invalid)
"${snapshot[@]}" add --all
"${snapshot[@]}" commit --quiet --no-gpg-sign --message snapshot
url=git+file://$work/repository.git

python3 -m venv venv
PATH=$work/venv/bin:$PATH
cp "$root/scripts/sample_reviews/dev.txt" reviews.tsv

train_and_predict() {
  ernie train --ernie_config_path tiny --train_set reviews.tsv --dev_fraction 0.2 --max_steps 2 --checkpoints "$1"
  ernie predict --model "$1/best" --input reviews.tsv --output "$1.csv"
  [ -s "$1/report.html" ]
  [ "$(wc -l <"$1.csv")" -eq "$(wc -l <reviews.tsv)" ]
}

echo "== the wheel, without Paddle"
pip wheel --quiet --no-deps --wheel-dir dist "$url"
wheel=$(echo dist/*.whl)
pip install --quiet --no-compile "$wheel"
python - <<'PYTHON'
import importlib.util

from reader import ClassifyReader, read_records
from tokenization import FullTokenizer

assert importlib.util.find_spec("paddle") is None
texts = [record.text for record in read_records("reviews.tsv")]
FullTokenizer.from_texts(texts, vocab_size=500).save(".")
reader = ClassifyReader(vocab_path="vocab.txt", tokenizer="FullTokenizer", max_seq_len=64)
batches = reader.data_generator("reviews.tsv", batch_size=8, epoch=1, shuffle=False, phase="train")
assert round(sum(batch.weights.sum() for batch in batches)) == len(texts)
PYTHON

echo "== the wheel, with Paddle"
pip install --quiet --no-compile "${wheel}[cpu]"
train_and_predict from-wheel

echo "== the Dockerfile of an export, beside the next step"
blend=$root/tests/fixtures/stored/format_2/models/blend # words and two encoders
pip install --quiet --no-compile "${wheel}[onnx]"
ernie export --model "$blend/model" --output export
python "$root/scripts/check_dockerfile.py" export "$blend/input.jsonl" "$blend/answers.jsonl" --max_mb 350 &
dockerfile=$!

echo "== the git URL"
pip uninstall --quiet --yes ernie-finetune
pip install --quiet --no-compile "$url"
train_and_predict from-git
wait "$dockerfile"
echo "All three installations work."
