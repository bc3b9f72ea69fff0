#!/usr/bin/env bash
# Tries `ernie serve --label_studio true` against the real Label Studio, on loopback. See docs/label-studio.md.
#   LABEL_STUDIO_VENV  Label Studio's own environment, which is made if it is missing (default: a temporary one)
# Its arguments go to label_studio_trial.py, such as --screenshots DIR.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
set_up serve
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

venv=${LABEL_STUDIO_VENV:-$work/venv}
if [ ! -x "$venv/bin/label-studio" ]; then
  "$PYTHON" -m venv "$venv"
  "$venv/bin/pip" install --quiet uv
  "$venv/bin/uv" pip install --quiet --python "$venv/bin/python" 'label-studio==1.23.*' playwright
fi
"$venv/bin/python" "$ROOT/scripts/label_studio_trial.py" --python "$PYTHON" --work "$work" "$@"
