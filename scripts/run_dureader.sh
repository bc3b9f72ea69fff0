#!/usr/bin/env bash
# Answers Chinese questions, and writes to output/dureader. Further flags win.
#   DUREADER_DIR  a folder with train.json and dev.json in SQuAD's format (default: data/dureader)
set -euo pipefail
source "$(dirname "$0")/setup.sh"
# shellcheck disable=SC2119
set_up
use_device "$@"
use_files "${DUREADER_DIR:-data/dureader}" train.json dev.json
require_model "$([ "$GPUS" -eq 0 ] || echo ernie-doc-base-zh) $SMALL_CHINESE" "$@"

RECIPE+=(checkpoints=output/dureader random_seed=1 for_cn=true)
if [ "$MODEL" = ernie-doc-base-zh ]; then # the original's recipe, which had four GPUs
  RECIPE+=(epoch=5 batch_size=16 learning_rate=2.75e-4 layer_decay_ratio=0.8 max_seq_len=512 doc_stride=128)
else
  RECIPE+=(epoch=2 batch_size=16 learning_rate=5e-5 layer_decay_ratio=1 max_seq_len=384)
fi
train run_mrc.py "$@"
