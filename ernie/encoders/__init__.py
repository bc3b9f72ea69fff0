"""The two encoders. Neither keeps state: (segments, memory) -> (hidden states, next memory)."""

from ernie.runtime import start_paddle

start_paddle()  # before any module here imports Paddle

from ernie.config import EncoderConfig  # noqa: E402
from ernie.encoders.base import Encoder  # noqa: E402
from ernie.encoders.ernie import Ernie  # noqa: E402
from ernie.encoders.ernie_doc import ErnieDoc  # noqa: E402


def build_encoder(config: EncoderConfig) -> Encoder:
    return {"ernie": Ernie, "ernie_doc": ErnieDoc}[config.architecture](config)
