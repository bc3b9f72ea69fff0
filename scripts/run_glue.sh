#!/usr/bin/env bash
# run_glue.sh TASK [--FLAG VALUE]...: fine-tunes on one GLUE task, and writes to output/glue/TASK. Further flags win.
#   GLUE_DIR  the folder that holds MRPC/, STS-B/ and the others as GLUE ships them (default: data/glue)
set -euo pipefail
source "$(dirname "$0")/setup.sh"
case ${1:-} in
  CoLA | MNLI | MRPC | QNLI | QQP | RTE | SST-2 | STS-B | WNLI) name=$1 && shift ;;
  *) fail "the first argument must be one of CoLA, MNLI, MRPC, QNLI, QQP, RTE, SST-2, STS-B and WNLI." ;;
esac
# shellcheck disable=SC2119
set_up
use_device "$@"

data=${GLUE_DIR:-data/glue}/$name
if [ "$name" = CoLA ] && [ -f "$data/train.tsv" ]; then # its files alone have no header
  mkdir -p output/glue/CoLA-data
  for split in train dev; do
    printf 'source\tlabel\tmark\tsentence\n' | cat - "$data/$split.tsv" >"output/glue/CoLA-data/$split.tsv"
  done
  data=output/glue/CoLA-data
fi
use_files "$data" train.tsv "dev.tsv dev_matched.tsv"
require_model "$([ "$GPUS" -eq 0 ] || echo ernie-2.0-base-en) $MINILM" "$@"

RECIPE+=(checkpoints="output/glue/$name" random_seed=1 epoch=3 batch_size=32 layer_decay_ratio=1)
RECIPE+=(learning_rate="$([ "$MODEL" = "$MINILM" ] && echo 1e-4 || echo 3e-5)")
[ "$name" != STS-B ] || RECIPE+=(task=regression)
train run_classifier.py "$@"
