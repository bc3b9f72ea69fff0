"""The network interface that gloo and NCCL use. Left alone they may pick one that no other node can reach."""

import array
import os
import socket
import struct
import sys

from tokenization.errors import InputError

VARIABLES = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")
LOOPBACK_INTERFACE = "lo" if sys.platform == "linux" else "lo0"
HOST_ONLY_PREFIXES = (
    *("docker", "veth", "br-", "podman", "lxc", "lxd"),  # containers
    *("cni", "flannel", "cali", "cilium", "kube-"),  # Kubernetes
    *("virbr", "vmnet", "vboxnet", "dummy"),
)

_SIOCGIFCONF = 0x8912  # Linux's sockios.h
_IFREQ = struct.Struct("16s4x4s16x")  # a name and an IPv4 address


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
    """Every (interface, IPv4 address). It asks the kernel, because many containers lack the `ip` program."""
    if sys.platform != "linux":
        return []
    import fcntl

    table = array.array("B", bytes(_IFREQ.size * 4096))
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        reply = fcntl.ioctl(probe, _SIOCGIFCONF, struct.pack("iP", len(table), table.buffer_info()[0]))
    rows = _IFREQ.iter_unpack(table.tobytes()[: struct.unpack("iP", reply)[0]])
    return [(name.partition(b"\0")[0].decode().partition(":")[0], socket.inet_ntoa(address)) for name, address in rows]
