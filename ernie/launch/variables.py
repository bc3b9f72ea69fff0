"""The environment variables from which a worker learns its rank, its peers and its device."""

import os
from collections.abc import Sequence

from ernie.launch.cluster import Cluster
from ernie.launch.interfaces import interface_variables
from ernie.runtime import available_cores


def variables_by_rank(cluster: Cluster, gpus: Sequence[int | None]) -> dict[int, dict[str, str]]:
    """For this node's ranks. They replace inherited values: the original's recipes export several wrong ones."""
    common = {
        "PADDLE_TRAINERS_NUM": str(len(cluster.endpoints)),
        "PADDLE_TRAINER_ENDPOINTS": ",".join(cluster.endpoints),
        "PADDLE_NNODES": str(cluster.nodes),
        "PADDLE_LOCAL_SIZE": str(len(gpus)),
        "PADDLE_MASTER": cluster.endpoints[0],
        "MASTER_ADDR": cluster.master_ip,
        "MASTER_PORT": str(cluster.master_port),
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS") or str(max(1, available_cores() // len(gpus))),
        **interface_variables(cluster.master_ip),
    }
    if len(gpus) > 1 and gpus[0] is None:  # or all would take the first GPU, where CUDA works and nvidia-smi does not
        common["CUDA_VISIBLE_DEVICES"] = ""
    variables = {}
    for local_rank, gpu in enumerate(gpus):
        rank = cluster.node_id * len(gpus) + local_rank
        variables[rank] = common | {
            "PADDLE_TRAINER_ID": str(rank),
            "PADDLE_LOCAL_RANK": str(local_rank),
            "PADDLE_RANK_IN_NODE": str(local_rank),
            "PADDLE_CURRENT_ENDPOINT": cluster.endpoints[rank],
            "PADDLE_DISTRI_BACKEND": "gloo" if gpu is None else "nccl",
            **({} if gpu is None else {"FLAGS_selected_gpus": str(gpu)}),
        }
    return variables
