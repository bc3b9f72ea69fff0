import logging
import os

import pytest
from helpers import write_reviews

from ernie.logs import PACKAGES


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["ERNIE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def logs_reach_caplog(caplog):
    """Whatever a command did to the loggers in an earlier test."""
    for name in PACKAGES:
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [], True
    caplog.set_level(logging.INFO, "ernie")


@pytest.fixture(scope="session")
def reviews(tmp_path_factory):
    """A train and a dev file of generated documents, from a few tokens to many segments."""
    folder = tmp_path_factory.mktemp("reviews")
    return write_reviews(folder / "train.tsv", 24, seed=0), write_reviews(folder / "dev.tsv", 9, seed=1)


@pytest.fixture(scope="session", params=["ernie_doc", "ernie"])
def architecture(request):
    return request.param


@pytest.fixture(scope="session")
def trained(architecture, reviews, tmp_path_factory):
    """The folder of a finished run of each encoder, with memory."""
    from helpers import tiny_flags

    import ernie

    folder = tmp_path_factory.mktemp(architecture)
    ernie.train(**tiny_flags(architecture, reviews, folder, epoch=6))
    return folder / "run"
