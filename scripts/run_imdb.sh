#!/usr/bin/env bash
# Fine-tunes on IMDB reviews and writes to output/imdb. Further flags go to run_classifier.py, and win.
#   IMDB_DIR  a folder with train.txt and test.txt (default: data/imdb, downloaded if it is not there)
#   IMDB_URL  a mirror of the official archive
set -euo pipefail
source "$(dirname "$0")/setup.sh"
# shellcheck disable=SC2119
set_up
use_device "$@"

RECIPE+=(checkpoints=output/imdb random_seed=1)

data=$("$PYTHON" "$ROOT/scripts/imdb_data.py")
if [ -n "$data" ]; then
  RECIPE+=(train_set="$data/train.txt" dev_set="$data/test.txt")
  about_data="the IMDB reviews in $data"
else
  RECIPE+=(train_set="$ROOT/scripts/sample_reviews/train.txt" dev_set="$ROOT/scripts/sample_reviews/dev.txt")
  about_data="a small sample of model-written reviews. THIS IS NOT IMDB, and its score says nothing about IMDB"
fi

if [ "$GPUS" -gt 0 ]; then choose_model "ernie-doc-base-en $MINILM" "$@"; else choose_model "$MINILM" "$@"; fi
if [ -z "$MODEL" ] || [ "$MODEL" = tiny ]; then
  RECIPE+=(ernie_config_path=tiny epoch=8 batch_size=8 learning_rate=1e-3 layer_decay_ratio=1 stratify=true)
elif [ "$GPUS" -gt 0 ] && [ "$("$PYTHON" "$ROOT/scripts/model_family.py" "${RECIPE[@]/#/--default=}" "$@")" = ernie_doc ]; then
  # The original's recipe. Its 16 segments a GPU are about 12 reviews: on average a review has 1.3 windows.
  RECIPE+=(epoch=3 batch_size=12 learning_rate=7e-5 layer_decay_ratio=1 weight_decay=0.01
    warmup_proportion=0.1 max_seq_len=512 doc_stride=128 validation_steps=700)
fi # otherwise, the model's defaults
if [ "$GPUS" -eq 0 ] && [ -n "$data" ]; then
  RECIPE+=(max_train_examples=1000 max_eval_examples=1000)
  about_data+=" (the first 1,000 to train and 1,000 to score, unless flags say otherwise)"
fi

echo "Data:    $about_data" >&2
train run_classifier.py "$@"
