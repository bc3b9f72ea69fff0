#!/usr/bin/env bash
# Checks mixed precision, fused attention, `ernie auto`, NCCL and agreement with the CPU on this machine's GPUs, with tiny models.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
if [ "$(count_gpus)" -eq 0 ]; then
  echo "Skipped: nvidia-smi shows no GPU."
  exit 0
fi
set_up test
cd "$ROOT"
"$PYTHON" -c 'import sys; from ernie.runtime import choose_device; sys.exit(choose_device() != "gpu")' # it says why not
export NVIDIA_TF32_OVERRIDE=0 # TF32 is too coarse to compare with a CPU
"$PYTHON" -m pytest -v tests/gpu "$@"
