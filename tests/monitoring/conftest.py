import pytest
from toys import write_lines

import ernie


def offline(*_):
    raise ernie.InputError("Nothing can be downloaded.")


@pytest.fixture(scope="session")
def fit(tmp_path_factory):
    """Makes a word model of some rows, and returns its folder."""

    def fitted(rows, **flags):
        folder = tmp_path_factory.mktemp("fitted")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("ernie.automl.encoders.fetch_encoder", offline)
            ernie.auto(train_set=write_lines(folder / "train.jsonl", rows), checkpoints=folder / "run", **flags)
        return folder / "run" / "best"

    return fitted
