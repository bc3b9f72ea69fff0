#!/usr/bin/env bash
# test.sh [TIER]... [PYTEST FLAGS]: installs what it needs, and runs these tiers in order, or all but the last.
#   style   the linter, the import rules and the type checker
#   unit    the tests
#   smoke   every task from the command line, for a step or two
#   stored  what earlier releases stored still opens, and still predicts the same
#   slow    real models, every task and family end to end, jobs of several processes, and the review page in a browser
set -euo pipefail
source "$(dirname "$0")/setup.sh"
tiers=()
while [ $# -gt 0 ] && [[ $1 != -* ]]; do
  [[ $1 =~ ^(style|unit|smoke|stored|slow)$ ]] || fail "$1: no such tier. The tiers are style, unit, smoke, stored and slow."
  tiers+=("$1")
  shift
done
[ ${#tiers[@]} -gt 0 ] || tiers=(style unit smoke stored)

set_up dev
[ "${tiers[*]}" = style ] || set_up_tesseract
[[ " ${tiers[*]} " != *" slow "* ]] || set_up_chromium
cd "$ROOT"
unset PYTHONDONTWRITEBYTECODE # the tests start Python hundreds of times
export CUDA_VISIBLE_DEVICES= # scripts/check_gpu.sh tests the GPU
export OMP_NUM_THREADS=1     # the tests run side by side

for tier in "${tiers[@]}"; do
  echo "== $tier"
  case $tier in
    style)
      "$PYTHON" -m ruff check .
      "$PYTHON" -m ruff format --check .
      "$(dirname "$PYTHON")/lint-imports"
      "$PYTHON" -m mypy
      ;;
    unit) "$PYTHON" -m pytest -q -n auto --maxprocesses 4 --dist worksteal -m "not slow" --ignore tests/smoke --ignore tests/stored "$@" ;;
    smoke) "$PYTHON" -m pytest -q -n auto --maxprocesses 4 tests/smoke "$@" ;;
    stored) "$PYTHON" -m pytest -q tests/stored "$@" ;;
    slow) "$PYTHON" -m pytest -q -n auto --maxprocesses 4 --dist worksteal -m slow "$@" ;;
  esac
done
