#!/usr/bin/env bash
# Installs what it needs, then runs the linter, the type checker and the tests. Further flags go to pytest.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
set_up dev
cd "$ROOT"
export CUDA_VISIBLE_DEVICES= # scripts/check_gpu.sh tests the GPU

"$PYTHON" -m ruff check .
"$PYTHON" -m ruff format --check .
"$(dirname "$PYTHON")/lint-imports"
"$PYTHON" -m mypy
"$PYTHON" -m pytest -q -n auto --maxprocesses 4 "$@"
