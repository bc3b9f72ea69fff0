#!/usr/bin/env bash
# The quick tests with every dependency at its lower bound in setup.py, on the oldest Python that is here.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root"
venv=.venv-lowest
for python in python3.10 python3.11 python3; do
  ! "$python" -c "" 2>/dev/null || break
done
[ -x "$venv/bin/pip" ] || "$python" -m venv "$venv"
grep -vE '^(TEST|CHECKS)' setup.py | grep -oE '"[A-Za-z0-9_-]+>=[0-9.]+' | sed 's/"//; s/>=/==/' >"$venv/lowest.txt"
"$venv/bin/pip" install --quiet --no-compile --constraint "$venv/lowest.txt" \
  --editable ".[cpu,onnx,serve,tables,documents,dashboard,test]"
"$venv/bin/python" --version
unset PYTHONDONTWRITEBYTECODE # the tests start Python hundreds of times
export CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1
"$venv/bin/python" -m pytest -q -n auto --maxprocesses 4 --dist worksteal -m "not slow" "$@"
