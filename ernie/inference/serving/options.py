"""The flags of `ernie serve`."""

from dataclasses import KW_ONLY, dataclass

from ernie.options import LoadOptions, OcrOptions, flag


@dataclass(frozen=True)
class ServerOptions(OcrOptions):
    """Serving"""

    host: str = flag("127.0.0.1", "The address to listen on. There is no authentication.")
    port: int = flag(8000, "The port; 0 picks a free one.", least=0, most=65535)
    max_body_bytes: int = flag(10_000_000, "A larger request is answered with 413.", least=1)
    max_texts: int = flag(1000, "A request with more texts or files is answered with 413.", least=1)
    max_queue: int = flag(64, "Requests held at once, the running one included; more are answered with 503.", least=1)
    _: KW_ONLY
    label_studio: bool = flag(False, "Also answer as an ML backend of Label Studio, under /label-studio.")


@dataclass(frozen=True)
class ServeOptions(LoadOptions, ServerOptions):
    pass
