"""One `ernie review` command from end to end: read, listen on loopback, and serve until SIGTERM or Ctrl-C."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ernie.inference.serving.server import listen, stopped_by_signals
from ernie.reviewing.decisions import SUFFIXES, DecisionFile
from ernie.reviewing.desk import Desk
from ernie.reviewing.jobs import Jobs, is_own_run
from ernie.reviewing.learner_process import LearnerProcess
from ernie.reviewing.material import read_material
from ernie.reviewing.options import ReviewOptions
from ernie.runtime import require
from reader.storage import check_writable
from tokenization.errors import InputError

log = logging.getLogger(__name__)


def serve_review(options: ReviewOptions) -> None:
    require("fastapi", "serve")
    uvicorn = require("uvicorn", "serve")
    from ernie.reviewing.app import build_app  # these import FastAPI
    from ernie.reviewing.guard import token_in

    output = _checked_output(options)
    with ExitStack() as stack:
        stack.enter_context(_alone(options))
        listener = stack.enter_context(listen("127.0.0.1", options.port))  # first, since files are slow to read
        material = read_material(options)
        desk = Desk(material, DecisionFile(output, material), options.scratch / "skipped.json")
        learner = stack.enter_context(closing(LearnerProcess(desk, options)))
        jobs, token = stack.enter_context(closing(Jobs(desk, options))), token_in(options.scratch)
        app = build_app(desk, learner, jobs, options, token)
        config = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=2
        )
        log.info(
            "%s documents, %s of them decided. Decisions go to %s. Open this address, and stop with Ctrl-C:",
            f"{len(material.documents):,}", f"{len(desk.progress.decided):,}", output,
        )  # fmt: skip
        server = uvicorn.Server(config)
        with stopped_by_signals(lambda: setattr(server, "should_exit", True)):
            print(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}", flush=True)
            server.run([listener])
    log.info("Stopped. %s decisions are in %s.", f"{len(desk.progress.decided):,}", output)


def _checked_output(options: ReviewOptions) -> Path:
    if not options.output:
        raise InputError("No file was chosen for the decisions. Give --output, such as decisions.jsonl.")
    output, source, run = Path(options.output), Path(str(options.input)).resolve(), options.run_folder.resolve()
    if output.suffix.lower() not in SUFFIXES or output.is_dir():
        raise InputError(
            f"--output {output}: use a file name that ends in {', '.join(SUFFIXES)}. The page offers xlsx."
        )
    if output.resolve().is_relative_to(source) or run.is_relative_to(source):
        raise InputError(
            f"--output and --checkpoints must not be in {options.input}, which is only read. Choose another place."
        )
    if options.label_names and output.resolve() == Path(options.label_names).resolve():
        raise InputError(f"--output {output} would replace --label_names. Choose another name.")
    check_writable(options.scratch, "--output")
    options.scratch.chmod(0o700)  # it holds copies of documents
    if run.exists() and not is_own_run(options) and (run.is_file() or any(run.iterdir())):
        raise InputError(
            f"{options.run_folder} exists, and the Train button would replace it. Choose another --checkpoints."
        )
    return output


@contextmanager
def _alone(options: ReviewOptions) -> Iterator[None]:
    lock = FileLock(options.scratch / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"--output {options.output}: another `ernie review` is writing it. Open that one's address in a further "
            "tab, or stop it."
        ) from None
    try:
        yield
    finally:
        lock.release()
