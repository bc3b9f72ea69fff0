"""From flags to ranks, devices and addresses, without starting anything."""

import socket
from pathlib import Path

import pytest
from helpers import python

from ernie import InputError
from ernie.cli import main
from ernie.launch import interfaces
from ernie.launch import variables as variables_module
from ernie.launch.arguments import parse_arguments
from ernie.launch.cluster import plan_cluster
from ernie.launch.devices import assign_gpus
from ernie.launch.variables import variables_by_rank


def plan(flags, worker_flags=""):
    options, program = parse_arguments([*flags.split(), "-m", "ernie", "train", *worker_flags.split()])
    gpus = assign_gpus(options, program)
    return variables_by_rank(plan_cluster(options, len(gpus)), gpus)


def column(ranks, name):
    return [variables.get(name) for variables in ranks.values()]


def test_several_cpu_processes_cannot_crowd_onto_one_gpu():
    assert column(plan("--nproc_per_node 2"), "CUDA_VISIBLE_DEVICES") == ["", ""]
    assert column(plan("--nproc_per_node 1"), "CUDA_VISIBLE_DEVICES") == [None]


def test_one_machine_stays_on_loopback_whatever_its_address():
    ranks = plan("--node_ips 192.0.2.1 --node_id 0 --current_node_ip 192.0.2.1 --nproc_per_node 3")
    endpoints = column(ranks, "PADDLE_CURRENT_ENDPOINT")
    assert len(set(endpoints)) == 3 and all(endpoint.startswith("127.0.0.1:") for endpoint in endpoints)
    assert ranks[2]["PADDLE_TRAINER_ENDPOINTS"] == ",".join(endpoints)
    assert f"{ranks[2]['MASTER_ADDR']}:{ranks[2]['MASTER_PORT']}" == endpoints[0]
    assert ranks[2]["GLOO_SOCKET_IFNAME"] == "lo"


@pytest.mark.parametrize(
    "flags",
    [
        "--node_ips 127.0.0.1,127.0.0.2 --current_node_ip 127.0.0.2",
        "--node_ips 127.0.0.1,127.0.0.2 --node_id 1",
        "--nodes 2 --master_ip 127.0.0.1 --node_id=1",
    ],
)
def test_the_second_node_has_the_later_ranks(flags, monkeypatch):
    monkeypatch.setenv("MASTER_PORT", "7000")
    ranks = plan(f"{flags} --nproc_per_node 2")
    assert column(ranks, "PADDLE_TRAINER_ID") == ["2", "3"] and ranks[2]["PADDLE_TRAINERS_NUM"] == "4"
    assert ranks[2]["PADDLE_MASTER"] == "127.0.0.1:7000"


def test_without_gpus_the_selection_counts_cpu_processes(caplog):
    assert column(plan("--selected_gpus 0,1"), "PADDLE_DISTRI_BACKEND") == ["gloo", "gloo"]
    assert "there is no GPU" in caplog.text


@pytest.mark.parametrize(
    ("flags", "visible", "expected"),
    [
        ("", None, "0123"),
        ("--nproc_per_node 2", None, "01"),
        ("--selected_gpus 3,1", None, "31"),
        ("", "2,3,-1,0", "01"),
    ],
)
def test_one_worker_per_gpu(four_gpus, monkeypatch, flags, visible, expected):
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    ranks = plan(flags)
    assert column(ranks, "FLAGS_selected_gpus") == list(expected) and ranks[0]["PADDLE_DISTRI_BACKEND"] == "nccl"


@pytest.mark.parametrize("worker_flags", ["--device cpu", "--device=cpu", "--use_cuda False", "--config cpu.yaml"])
def test_cpu_workers_on_a_gpu_machine(four_gpus, worker_flags):
    Path("cpu.yaml").write_text("device: cpu")
    assert column(plan("--nproc_per_node 5", worker_flags), "PADDLE_DISTRI_BACKEND") == ["gloo"] * 5


def test_the_cores_are_divided_unless_the_user_chose(monkeypatch):
    monkeypatch.setattr(variables_module, "available_cores", lambda: 7)
    assert [plan(f"--nproc_per_node {count}")[0]["OMP_NUM_THREADS"] for count in (1, 3, 8)] == ["7", "2", "1"]
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    assert plan("--nproc_per_node 3")[0]["OMP_NUM_THREADS"] == "5"


def test_the_interface_is_the_one_that_routes_to_the_master(monkeypatch):
    assert ("lo", "127.0.0.1") in interfaces._addresses()
    table = [("docker0", "192.0.2.1"), ("eth0", "192.0.2.2"), ("veth7", "192.0.2.3"), ("ib0", "192.0.2.3")]
    monkeypatch.setattr(interfaces, "_addresses", lambda: table)
    monkeypatch.setattr(interfaces, "_source_address", lambda master: master)
    assert interfaces.interface_variables("192.0.2.3") == {"GLOO_SOCKET_IFNAME": "ib0", "NCCL_SOCKET_IFNAME": "ib0"}
    with pytest.raises(InputError, match=r"through docker0.*GLOO_SOCKET_IFNAME"):
        interfaces.interface_variables("192.0.2.1")
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "^docker")
    assert list(interfaces.interface_variables("192.0.2.2").values()) == ["eth0", "^docker"]
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "=lo")
    assert list(interfaces.interface_variables("192.0.2.1").values()) == ["lo", "=lo"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name a script"),
        ("-m", "Name a script"),
        ("missing.py", "missing.py: no such script"),
        ("--nproc_per_nod 2 a.py", "Did you mean '--nproc_per_node'"),
        ("-n 2 a.py", "-n: no such flag"),
        ("--nproc_per_node", "give it a value"),
        ("--nproc_per_node a.py", "use a whole number"),
        ("--nproc_per_node 0 a.py", "at least 1"),
        ("--nproc_per_node 5 a.py", "only 4 GPU(s) are visible"),
        ("--nproc_per_node 2 --selected_gpus 1 a.py", "only 1 GPU(s) are selected"),
        ("--selected_gpus 0,0 a.py", "different GPU numbers"),
        ("--selected_gpus one a.py", "different GPU numbers"),
        ("--selected_gpus 4 a.py", "numbers below 4"),
        ("--print_config Fasle a.py", "Did you mean 'false'"),
        ("--node_id 1 a.py", "there are 1 node(s)"),
        ("--nodes 2 a.py", "also give --master_ip"),
        ("--node_ips 127.0.0.1, a.py", "an address is empty"),
        ("--node_ips 127.0.0.1 --nodes 2 a.py", "disagrees"),
        ("--node_ips 127.0.0.1,127.0.0.2 a.py", "--node_id is missing"),
        ("--node_ips 127.0.0.1,127.0.0.2 --node_id 0 --current_node_ip 127.0.0.2 a.py", "not entry 0"),
        ("--split_log_path a.py/log a.py", "--split_log_path a.py/log: Not a directory"),
    ],
)
def test_a_bad_flag_gives_one_message(four_gpus, capsys, arguments, message):
    Path("a.py").touch()
    assert main(["launch", *arguments.split()]) == 2
    output, errors = capsys.readouterr()
    assert not output and message in errors and errors.count("\n") == 1


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(InputError, match="--master_port"):
        plan(f"--master_port {server.getsockname()[1]}")


def test_the_launcher_needs_no_paddle():
    Path("a.py").touch()
    code = "import sys; sys.modules['paddle'] = None; from ernie.cli import main; "
    result = python("-c", code + "main(['--help']); main(['launch', '--help']); sys.exit(main(['launch', 'a.py']))")
    assert result.returncode == 0 and "  launch " in result.stdout and "--selected_gpus" in result.stdout
