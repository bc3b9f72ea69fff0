#!/usr/bin/env bash
# Classifies IFLYTEK's app descriptions into 119 classes, and writes to output/iflytek. Further flags win.
#   IFLYTEK_DIR  a folder with train.txt and dev.txt, or CLUE's train.json and dev.json (default: data/iflytek)
set -euo pipefail
source "$(dirname "$0")/setup.sh"
# shellcheck disable=SC2119
set_up
use_device "$@"
use_files "${IFLYTEK_DIR:-data/iflytek}" "train.txt train.json" "dev.txt dev.json"
require_model "$([ "$GPUS" -eq 0 ] || echo ernie-doc-base-zh) $SMALL_CHINESE" "$@"

RECIPE+=(checkpoints=output/iflytek random_seed=1)
if [ "$MODEL" = ernie-doc-base-zh ]; then # the original's recipe
  RECIPE+=(epoch=5 batch_size=16 learning_rate=1.5e-4 layer_decay_ratio=0.8 max_seq_len=512 doc_stride=128)
else
  RECIPE+=(epoch=2 batch_size=16 learning_rate=5e-5)
fi
train run_classifier.py "$@"
