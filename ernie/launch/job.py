"""One `ernie launch` command from end to end."""

import logging
import signal
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ernie.launch.arguments import help_text, parse_arguments
from ernie.launch.cluster import Cluster, plan_cluster
from ernie.launch.devices import assign_gpus
from ernie.launch.output import Output
from ernie.launch.report import describe_failure
from ernie.launch.supervisor import Supervisor
from ernie.launch.variables import variables_by_rank
from ernie.launch.worker import Worker
from tokenization.errors import InputError

log = logging.getLogger(__name__)


def launch(arguments: Sequence[str]) -> int:
    """Run this node's workers to their end, and return the job's exit status."""
    parsed = parse_arguments(arguments)
    if parsed is None:
        print(help_text())
        return 0
    options, program = parsed
    if not hasattr(signal, "SIGHUP"):
        raise InputError("The launcher needs Linux or macOS. Run the script without it, as one process.")
    gpus = assign_gpus(options, program)
    cluster = plan_cluster(options, len(gpus))
    variables = variables_by_rank(cluster, gpus)
    first_rank = min(variables)
    outputs = {rank: Output(Path(options.split_log_path, f"job.log.{rank}"), rank == first_rank) for rank in variables}

    if options.print_config:
        for title, values in {"Launcher": asdict(options), **{f"Rank {n}": variables[n] for n in variables}}.items():
            log.info("%s: %s", title, " ".join(f"{name}={value}" for name, value in values.items()))
    _announce(cluster, gpus, variables[first_rank], options.split_log_path)
    with Supervisor(options.grace_seconds) as supervisor:
        for rank in variables:
            supervisor.workers.append(Worker(rank, program, variables[rank], outputs[rank]))
        status = supervisor.wait()
    if supervisor.failed and (message := describe_failure(supervisor.failed, supervisor.workers[0])):
        print(message, file=sys.stderr)
    return status


def _announce(cluster: Cluster, gpus: Sequence[int | None], variables: dict[str, str], log_folder: str) -> None:
    devices = "the CPU" if gpus[0] is None else f"GPU {','.join(map(str, gpus))}"
    log.info("Starting %d worker(s) on %s, with logs in %s.", len(gpus), devices, log_folder)
    if cluster.nodes > 1:
        log.info(
            "This is node %d of %d. The ranks meet at %s and talk over %s.",
            cluster.node_id,
            cluster.nodes,
            cluster.endpoints[0],
            variables["GLOO_SOCKET_IFNAME" if gpus[0] is None else "NCCL_SOCKET_IFNAME"],
        )
