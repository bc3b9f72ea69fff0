"""What the user is told about the worker that failed first."""

import signal

from ernie.launch.output import STDERR, STDOUT
from ernie.launch.supervisor import USER_ERROR
from ernie.launch.worker import Worker

LINES_SHOWN = 20


def describe_failure(failed: Worker, on_terminal: Worker) -> str | None:
    """None for a user's mistake whose message is on the terminal already."""
    errors = failed.output.last_lines(STDERR)
    if failed.status == USER_ERROR and errors:
        if errors[-1] in on_terminal.output.last_lines(STDERR):
            return None
        if errors[-1].startswith("error: "):
            return f"{errors[-1]} (rank {failed.rank})"
    summary = f"error: rank {failed.rank} {_ending(failed)}, so the job stopped. Its log is {failed.output.log_path}."
    lines = [*failed.output.last_lines(STDOUT)[-LINES_SHOWN // 4 :], *errors][-LINES_SHOWN:]
    if failed is on_terminal or not lines:
        return summary
    return "\n".join([f"The last lines of rank {failed.rank}:", *(f"  {line}" for line in lines), summary])


def _ending(worker: Worker) -> str:
    code = worker.process.returncode
    if code > 0:
        return f"exited with status {code}"
    name = {number.value: number.name for number in signal.Signals}.get(-code, f"signal {-code}")
    return f"was killed by {name}"
