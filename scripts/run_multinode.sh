#!/usr/bin/env bash
# Trains on several machines. Run it once on each, with the same arguments apart from NODE_RANK.
# Further flags go to run_classifier.py, and win over CONFIG.
#   MASTER_PORT    where the ranks meet (default: 6170). It is unauthenticated: use a trusted network
#   ERNIE_NETWORK  the NCCL preset, ethernet or infiniband (default: infiniband where a port is active)
#   GLOO_SOCKET_IFNAME, NCCL_SOCKET_IFNAME  the interface (default: the one that routes to MASTER_IP)
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/setup.sh"

USAGE="usage: run_multinode.sh NODES NODE_RANK GPUS_PER_NODE MASTER_IP CONFIG OUTPUT_DIR [--FLAG VALUE]..."

has_infiniband() {
  local port
  for port in /sys/class/infiniband/*/ports/*; do
    if grep -qs ACTIVE "$port/state" && grep -qs InfiniBand "$port/link_layer"; then return 0; fi
  done
  return 1
}

# preset NAME=VALUE...: exports those that the user has not set.
preset() {
  local pair name
  for pair; do
    name=${pair%%=*}
    [ -n "${!name+set}" ] || export "${pair?}"
  done
}

# A different earlier copy becomes config.yaml.~N~: the folder's run may yet refuse the new settings.
keep_config() {
  local copy=$output/config.yaml number=1
  [[ $config != *.json ]] || copy=$output/config.json
  cmp -s -- "$config" "$copy" && return
  while [ -e "$copy.~$number~" ]; do number=$((number + 1)); done
  { mkdir -p -- "$output" && { [ ! -e "$copy" ] || mv -- "$copy" "$copy.~$number~"; } && cp -- "$config" "$copy"; } 2>/dev/null ||
    fail "OUTPUT_DIR $output: cannot be written. Choose another folder."
}

case ${1:-} in -h | --help) echo "$USAGE" && exit ;; esac
[ $# -ge 6 ] || fail "six arguments are needed, not $#. $USAGE"
nodes=$1 node_rank=$2 gpus_per_node=$3 master_ip=$4 config=$5 output=$6
shift 6
[[ $nodes =~ ^[1-9][0-9]*$ ]] || fail "NODES $nodes: use a whole number, at least 1."
if ! [[ $node_rank =~ ^(0|[1-9][0-9]*)$ ]] || [ "$node_rank" -ge "$nodes" ]; then
  fail "NODE_RANK $node_rank: use a number from 0 to $((nodes - 1))."
fi
[[ $gpus_per_node =~ ^[1-9][0-9]*$ ]] ||
  fail "GPUS_PER_NODE $gpus_per_node: use a whole number, at least 1. Without GPUs it counts CPU processes."
[ -n "$master_ip" ] || fail "MASTER_IP is empty. Give the address of node 0."
[[ -f $config && -r $config ]] || fail "CONFIG $config: not a readable file. See scripts/multinode.yaml for an example."
[ -n "$output" ] || fail "OUTPUT_DIR is empty. Name a folder."

case ${ERNIE_NETWORK:-$(has_infiniband && echo infiniband || echo ethernet)} in
  ethernet) preset NCCL_IB_DISABLE=1 NCCL_SOCKET_NTHREADS=4 NCCL_NSOCKS_PERTHREAD=4 ;;
  infiniband) preset NCCL_IB_DISABLE=0 NCCL_IB_TIMEOUT=22 NCCL_IB_RETRY_CNT=7 ;;
  *) fail "ERNIE_NETWORK=$ERNIE_NETWORK: use ethernet or infiniband." ;;
esac
preset NCCL_DEBUG=WARN

[ "$node_rank" -ne 0 ] || keep_config
# shellcheck disable=SC2119
set_up
exec "$PYTHON" "$ROOT/lanch.py" --nodes "$nodes" --node_id "$node_rank" --nproc_per_node "$gpus_per_node" \
  --master_ip="$master_ip" --split_log_path="$output/log" \
  "$ROOT/run_classifier.py" --config="$config" --checkpoints="$output" "$@"
