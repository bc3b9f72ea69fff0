# shellcheck shell=bash
# Sourced by the other scripts: makes the environment on first use, and sets ROOT, PYTHON and GPUS.
#   ERNIE_VENV    where the environment lives (default: .venv in the checkout)
#   ERNIE_PADDLE  cpu or gpu (default: the build that suits the cards; see install_paddle.py)
#   ERNIE_PYTHON  an interpreter that has everything already; nothing is installed then

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
RECIPE=() # FLAG=VALUE pairs, which the user's flags and --config override
export PYTHONPATH="$ROOT${PYTHONPATH:+:$PYTHONPATH}"

# shellcheck disable=SC2034 # the recipes use them
MINILM=sentence-transformers/all-MiniLM-L6-v2 SMALL_CHINESE="ernie-3.0-mini-zh google-bert/bert-base-chinese"

fail() {
  echo "error: $*" >&2
  exit 2
}

count_gpus() {
  local present
  present=$(nvidia-smi -L 2>/dev/null | grep -c '^GPU ' || true)
  if [ "$present" -eq 0 ] || [ -z "${CUDA_VISIBLE_DEVICES+set}" ]; then
    echo "$present"
  else
    tr ',' '\n' <<<"$CUDA_VISIBLE_DEVICES" | grep -c '^[^-]' || true
  fi
}

# Paddle has wheels for Python 3.10 to 3.13, but its ONNX converter ends at 3.12, so 3.13 comes last.
find_python() {
  local newest name
  for newest in 12 13; do
    for name in python3 python3.12 python3.11 python3.10 python3.13 python; do
      if "$name" -c "import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, $newest))" 2>/dev/null; then
        echo "$name"
        return
      fi
    done
  done
  fail "Paddle needs Python 3.10 to 3.13, and PATH has none. Install Python 3.12, with its venv module."
}

# set_up [EXTRA]...
set_up() {
  GPUS=$(count_gpus)
  [ "${ERNIE_PADDLE:-}" != cpu ] || GPUS=0
  if [ -n "${ERNIE_PYTHON:-}" ]; then
    PYTHON=$ERNIE_PYTHON
    return
  fi

  local venv=${ERNIE_VENV:-$ROOT/.venv} paddle base extra missing=()
  PYTHON=$venv/bin/python
  if [ ! -x "$venv/bin/pip" ]; then
    base=$(find_python) || exit
    "$base" -m venv "$venv" >&2 || fail "$base cannot make $venv. On Debian or Ubuntu, install python3-venv."
  fi
  # The two Paddle wheels overwrite each other, so an environment keeps the one that it has.
  if compgen -G "$venv/lib/*/site-packages/paddlepaddle_gpu-*" >/dev/null; then
    paddle=gpu
  elif compgen -G "$venv/lib/*/site-packages/paddlepaddle-*" >/dev/null; then
    [ "$GPUS" -eq 0 ] || echo "warning: $venv has the CPU build of Paddle. Delete it to try the GPU again." >&2
    paddle=cpu
  else
    paddle=$("$PYTHON" "$ROOT/scripts/install_paddle.py") || exit 2
  fi
  [ "$paddle" = gpu ] || GPUS=0

  for extra in "$paddle" "$@"; do
    cmp -s "$ROOT/setup.py" "$venv/installed-$extra" || missing+=("$extra")
  done
  if [ ${#missing[@]} -gt 0 ]; then
    echo "Installing into $venv (${missing[*]}). This happens once." >&2
    "$PYTHON" -m pip install --quiet --editable "${ROOT}[$(IFS=,; echo "$paddle${*:+,$*}")]" >&2
    "$PYTHON" "$ROOT/scripts/english_vocabulary.py"
    for extra in "${missing[@]}"; do cp "$ROOT/setup.py" "$venv/installed-$extra"; done
  fi
}

has_tesseract() {
  [ "$(tesseract --list-langs 2>/dev/null | grep -cxE 'eng|chi_sim|osd')" -eq 3 ]
}

# apt_install PACKAGE...: installs Debian's packages where no password is asked for. The caller checks the result.
apt_install() {
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" -eq 0 ] || as_root=(sudo -n "${as_root[@]}")
  if command -v apt-get >/dev/null && "${as_root[@]}" true 2>/dev/null; then
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" apt-get install -qq -y --no-install-recommends "$@" >&2 || true
  fi
}

# The tests of OCR need Tesseract. It comes from Debian's packages where no password is asked for, else from
# conda-forge or Homebrew. Call it after set_up.
set_up_tesseract() {
  local prefix=${ERNIE_VENV:-$ROOT/.venv}/tesseract packages=(tesseract-ocr tesseract-ocr-{eng,chi-sim,osd})
  local installer
  has_tesseract && return
  PATH=$prefix/bin:$PATH
  has_tesseract && return
  if [ -z "${ERNIE_PYTHON:-}" ]; then
    echo "Installing Tesseract, with English and Chinese. This happens once." >&2
    apt_install "${packages[@]}"
    for installer in micromamba mamba conda; do
      if ! has_tesseract && command -v "$installer" >/dev/null; then
        "$installer" create -q -y -p "$prefix" --override-channels -c conda-forge tesseract >&2 || true
        hash -r
      fi
    done
    if ! has_tesseract && command -v brew >/dev/null; then
      brew install -q tesseract tesseract-lang >&2 || true
    fi
  fi
  has_tesseract || fail "the tests need Tesseract with eng, chi_sim and osd. Run: sudo apt-get install ${packages[*]}"
}

has_chromium() {
  local name
  for name in chromium chromium-browser google-chrome; do
    ! command -v "$name" >/dev/null || return 0
  done
  return 1
}

# The tests of the review page drive Chromium.
set_up_chromium() {
  if ! has_chromium && [ -z "${ERNIE_PYTHON:-}" ]; then
    echo "Installing Chromium. This happens once." >&2
    apt_install chromium
  fi
  has_chromium || fail "the slow tests need chromium or google-chrome on PATH. Run: sudo apt-get install chromium"
}

# use_device FLAGS...: a run that will end up on the CPU gets the CPU's recipe. It also answers --help.
use_device() {
  local device
  [[ " $* " != *" --help "* && " $* " != *" -h "* ]] || exec "$PYTHON" -m ernie train --help
  device=$("$PYTHON" "$ROOT/scripts/flag_value.py" device,use_cuda "$@")
  case $device in cpu | [Ff]alse | FALSE | 0) GPUS=0 ;; esac
  [ "$GPUS" -eq 0 ] || "$PYTHON" "$ROOT/scripts/gpu_passes.py" || GPUS=0 # training says why not
}

# choose_model "NAME NAME..." FLAGS...: sets MODEL to the user's choice, else to the first that can be fetched.
choose_model() {
  local names=$1
  shift
  MODEL=$("$PYTHON" "$ROOT/scripts/flag_value.py" model,init_pretraining_params,init_checkpoint,ernie_config_path "$@")
  [ -z "$MODEL" ] || return 0
  # shellcheck disable=SC2086
  MODEL=$("$PYTHON" "$ROOT/scripts/first_model.py" $names)
  RECIPE+=("model=$MODEL")
}

require_model() {
  choose_model "$@"
  [ -n "$MODEL" ] || fail "none of these models can be fetched: $1. Give one with --model."
}

# use_files FOLDER "TRAIN NAMES" "DEV NAMES": for each, the first name that is there.
use_files() {
  local folder=$1 stage name
  for stage in train dev; do
    shift
    for name in $1 ""; do
      [ -n "$name" ] || fail "$folder has no ${1// / or }. Put the data there; the top of $0 says how to name another folder."
      [ ! -f "$folder/$name" ] || break
    done
    RECIPE+=("${stage}_set=$folder/$name")
  done
  echo "Data:    $folder" >&2
}

# train SCRIPT FLAGS...: one process per GPU, in half precision where the cards and the model allow it.
train() {
  local script=$ROOT/$1 launcher=()
  shift
  echo "Weights: ${MODEL:-none could be fetched, so the tiny configuration starts from RANDOM WEIGHTS}" >&2
  echo "Device:  $([ "$GPUS" -gt 0 ] && echo "$GPUS GPU(s)" || echo CPU)" >&2
  if [ "$GPUS" -gt 0 ] && [ -z "$("$PYTHON" "$ROOT/scripts/flag_value.py" use_amp "$@")" ]; then
    RECIPE+=(use_amp=true amp_dtype=auto) # a --use_amp of the user's own means what it does without a recipe
  fi
  [ "$GPUS" -le 1 ] || launcher=("$ROOT/lanch.py" --nproc_per_node "$GPUS")
  exec "$PYTHON" ${launcher[@]+"${launcher[@]}"} "$script" ${RECIPE[@]+"${RECIPE[@]/#/--default=}"} "$@"
}
