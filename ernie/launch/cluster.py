"""The nodes of a job, this node's place among them, and where the ranks meet."""

import logging
import os
import socket
from contextlib import ExitStack
from dataclasses import dataclass

from ernie.launch.arguments import DEFAULT_MASTER_PORT, LaunchOptions
from tokenization.errors import InputError

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Cluster:
    nodes: int
    node_id: int
    master_ip: str
    master_port: int
    endpoints: list[str]  # one per rank; Paddle counts them, but connects to the master's alone


def plan_cluster(options: LaunchOptions, workers_per_node: int) -> Cluster:
    hosts = _hosts(options)
    node_id = _node_id(options, hosts)
    if len(hosts) == 1:
        addresses = [LOOPBACK] * workers_per_node
        ports = free_ports(workers_per_node)
        ports[0] = options.master_port or ports[0]
    else:
        addresses = [address for address in map(_resolve, hosts) for _ in range(workers_per_node)]
        first_port = options.master_port or _port_from_environment()
        ports = [(first_port + rank - 1) % 65535 + 1 for rank in range(len(addresses))]
        if addresses[0].startswith("127."):
            log.warning("The master %s is on loopback, so other machines cannot join.", hosts[0])
    if node_id == 0:
        _check_free(ports[0])
    endpoints = [f"{address}:{port}" for address, port in zip(addresses, ports, strict=True)]
    return Cluster(len(hosts), node_id, addresses[0], ports[0], endpoints)


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:  # all at once, so that they differ
        probes = [held.enter_context(socket.socket()) for _ in range(count)]
        for probe in probes:
            probe.bind(("", 0))
        return [probe.getsockname()[1] for probe in probes]


def _hosts(options: LaunchOptions) -> list[str]:
    """One per node. Where only the master is known, it stands for all."""
    if not options.node_ips:
        if (options.nodes or 1) > 1 and not options.master_ip:
            raise InputError(f"--nodes {options.nodes}: also give --master_ip, the address of node 0.")
        return [options.master_ip or LOOPBACK] * (options.nodes or 1)
    hosts = [host.strip() for host in options.node_ips.split(",")]
    if not all(hosts):
        raise InputError(f"--node_ips {options.node_ips}: an address is empty. Remove the extra comma.")
    if options.nodes not in (None, len(hosts)) or options.master_ip not in (None, hosts[0]):
        raise InputError(f"--node_ips {options.node_ips} disagrees with --nodes or --master_ip. Give only one form.")
    return hosts


def _node_id(options: LaunchOptions, hosts: list[str]) -> int:
    if options.node_id is not None and options.node_id >= len(hosts):
        raise InputError(f"--node_id {options.node_id}: there are {len(hosts)} node(s), numbered from 0. Lower it.")
    candidates = list(range(len(hosts))) if options.node_id is None else [options.node_id]
    if len(hosts) > 1 and options.node_ips and options.current_node_ip:
        candidates = [node for node in candidates if hosts[node] == options.current_node_ip]
    if not candidates:
        place = "in" if options.node_id is None else f"entry {options.node_id} (--node_id) of"
        raise InputError(f"--current_node_ip {options.current_node_ip}: it is not {place} --node_ips. Correct either.")
    if len(candidates) > 1:
        raise InputError(f"--node_id is missing. Say which of the {len(hosts)} nodes this is, counting from 0.")
    return candidates[0]


def _resolve(host: str) -> str:
    try:
        return socket.gethostbyname(host)
    except (OSError, UnicodeError):
        raise InputError(f"{host}: not an IPv4 address or a known host. Correct --master_ip or --node_ips.") from None


def _port_from_environment() -> int:
    port = os.environ.get("MASTER_PORT") or str(DEFAULT_MASTER_PORT)
    if not port.isdecimal() or not 0 < int(port) < 65536:
        raise InputError(f"MASTER_PORT={port}: use a number from 1 to 65535.")
    return int(port)


def _check_free(port: int) -> None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # a job that has just ended is no obstacle
        try:
            probe.bind(("", port))
        except OSError as error:
            raise InputError(
                f"Port {port}: {error.strerror}. Choose another with --master_port or MASTER_PORT, on every node."
            ) from None
