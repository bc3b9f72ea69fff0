"""The launcher's command line: its own flags, then the program that each worker runs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from ernie.options import Options, flag
from tokenization.errors import InputError

SUMMARY = "Run a script once per GPU, or in several CPU processes."
USAGE = "ernie launch [--FLAG VALUE]... (SCRIPT | -m MODULE) [ITS FLAGS]..."
DEFAULT_MASTER_PORT = 6170


@dataclass(frozen=True)
class LaunchOptions(Options):
    nproc_per_node: int | None = flag(None, "Workers on this node. Default: one per selected GPU, else 1.", least=1)
    selected_gpus: str | None = flag(None, "Such as 0,1, counted among the visible GPUs. Default: all.")
    node_ips: str | None = flag(None, "Every node's address, with commas; the first is the master.")
    node_id: int | None = flag(None, "This node's number, from 0.", least=0)
    current_node_ip: str | None = flag(None, "This node's entry in --node_ips; it can stand in for --node_id.")
    nodes: int | None = flag(None, "The number of nodes. With --master_ip it stands in for --node_ips.", least=1)
    master_ip: str | None = flag(None, "The address of node 0.")
    master_port: int | None = flag(
        None,
        f"Where the ranks meet. Default: a free port on one node, else $MASTER_PORT or {DEFAULT_MASTER_PORT}.",
        least=1,
        most=65535,
    )
    split_log_path: str = flag("log", "The folder for job.log.RANK. Default: log.")
    grace_seconds: float = flag(300.0, "Time to save after SIGTERM or Ctrl-C. Default: 300.", least=0)
    print_config: bool = flag(False, "true lists these flags and each worker's variables first.")


def parse_arguments(arguments: Sequence[str]) -> tuple[LaunchOptions, list[str]] | None:
    """The options and the interpreter's arguments, or None for --help."""
    given: dict[str, str] = {}
    rest = list(arguments)
    while rest and rest[0].startswith("-") and rest[0] != "-m":
        name, equals, value = rest.pop(0).partition("=")
        if name in ("-h", "--help"):
            return None
        if name == "--":
            break
        if not name.startswith("--"):
            raise InputError(f"{name}: no such flag. See `ernie launch --help`.")
        lacks_value = not equals and (not rest or rest[0] == "-m" or rest[0].startswith("--"))
        given[name[2:]] = value if equals or lacks_value else rest.pop(0)
        LaunchOptions.parse(given)
        if lacks_value:
            raise InputError(f"{name}: give it a value. See `ernie launch --help`.")
    if rest in ([], ["-m"]):
        raise InputError(f"Name a script to run, such as run_classifier.py, or `-m ernie train`. Usage: {USAGE}")
    if rest[0] != "-m" and not Path(rest[0]).exists():
        raise InputError(f"{rest[0]}: no such script. Check the path, or give `-m ernie train`. Usage: {USAGE}")
    return LaunchOptions.parse(given), rest


def help_text() -> str:
    flags = [f"  --{option.name:<17}{option.metadata['help']}" for option in fields(LaunchOptions)]
    return "\n".join([f"usage: {USAGE}", "", SUMMARY, "", *flags])
