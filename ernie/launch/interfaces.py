"""The network interface that gloo and NCCL use. Left alone they may pick one that no other node can reach."""

import os
import socket
import sys

import psutil

from tokenization.errors import InputError

VARIABLES = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")
LOOPBACK_INTERFACE = "lo" if sys.platform == "linux" else "lo0"
HOST_ONLY_PREFIXES = (
    *("docker", "veth", "br-", "podman", "lxc", "lxd"),  # containers
    *("cni", "flannel", "cali", "cilium", "kube-"),  # Kubernetes
    *("virbr", "vmnet", "vboxnet", "dummy"),
)


def interface_variables(master_ip: str) -> dict[str, str]:
    """The user's own values win, and one that names a single interface serves for both libraries."""
    chosen = {name: os.environ[name] for name in VARIABLES if os.environ.get(name)}
    if len(chosen) == len(VARIABLES):
        return chosen
    present = {name for _, name in socket.if_nameindex()}
    named = present & {value.removeprefix("=") for value in chosen.values()}
    return dict.fromkeys(VARIABLES, named.pop() if named else interface_towards(master_ip)) | chosen


def interface_towards(master_ip: str) -> str:
    if master_ip.startswith("127."):
        return LOOPBACK_INTERFACE
    source = _source_address(master_ip)
    holders = [name for name, address in _addresses() if address == source]
    for name in holders:
        if name != LOOPBACK_INTERFACE and not name.startswith(HOST_ONLY_PREFIXES):
            return name
    raise InputError(
        f"The route to the master {master_ip} goes through {', '.join(holders) or source}, which other machines "
        f"cannot normally reach. Give the master's address on the shared network, or set {' and '.join(VARIABLES)}."
    )


def _source_address(destination: str) -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.connect((destination, 1))  # it looks up the route, and sends nothing
        except OSError as error:
            raise InputError(f"The master {destination}: {error.strerror}. Check its address.") from None
        return probe.getsockname()[0]


def _addresses() -> list[tuple[str, str]]:
    """Every (interface, IPv4 address). An alias such as eth0:1 counts as its interface."""
    found = psutil.net_if_addrs().items()
    return [(name.partition(":")[0], one.address) for name, own in found for one in own if one.family == socket.AF_INET]
