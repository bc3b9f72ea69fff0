#!/usr/bin/env bash
# The parity, training and two-rank tests on paddlepaddle-gpu 2.6.2, which runs on a CPU too.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
unset ERNIE_PYTHON
ERNIE_VENV=$ROOT/.venv-gpu ERNIE_PADDLE=gpu set_up test
cd "$ROOT"
unset PYTHONDONTWRITEBYTECODE # the tests start Python hundreds of times
export CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1
"$PYTHON" -m pytest -q -n auto --maxprocesses 4 --dist worksteal tests/models tests/training \
  -k "not slow or two_ranks or both_encoders_learn" "$@" # the other slow tests ask nothing new of Paddle
