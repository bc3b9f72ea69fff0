"""Baidu's published models: their addresses, and the configurations that their files come without."""

import os
from typing import NamedTuple
from urllib.parse import urlsplit

_RELEASE = "https://ernie-github.cdn.bcebos.com/model-{0}.tar.gz"
_PADDLENLP = "https://bj.bcebos.com/paddlenlp/models/transformers/"
ENGLISH_VOCABULARY = [f"{_PADDLENLP}ernie-doc-base-en/{name}" for name in ("encoder.json", "vocab.bpe", "vocab.txt")]
CHINESE_VOCABULARY = [f"{_PADDLENLP}ernie-doc-base-zh/vocab.txt"]


class Published(NamedTuple):
    config: str  # its folder under configs/
    addresses: list[list[str]]  # alternative sets of files, each with its weights last
    on_hub: str | None = None  # a third party's copy


def _ernie_doc(size: str, language: str, vocabulary: list[str] | None) -> tuple[str, Published]:
    name = f"ernie-doc-{size}-{language}"
    addresses = [[_RELEASE.format(name)]]
    if vocabulary:
        addresses.append([*vocabulary, f"{_PADDLENLP}{name}/{name}.pdparams"])
    return name, Published(f"{size}/{language}", addresses[::-1] if language == "zh" else addresses)


def _ernie(name: str, weights: str, vocabulary: str) -> tuple[str, Published]:
    return name, Published(name, [[_PADDLENLP + vocabulary, f"{_PADDLENLP}{weights}.pdparams"]], f"nghuyong/{name}")


PUBLISHED = dict(
    [
        _ernie_doc("base", "en", ENGLISH_VOCABULARY),
        _ernie_doc("base", "zh", CHINESE_VOCABULARY),
        _ernie_doc("large", "en", None),
        _ernie("ernie-1.0-base-zh", "ernie/ernie_v1_chn_base", "ernie/vocab.txt"),
        *(
            _ernie(f"ernie-2.0-{size}-en", f"ernie_v2_{size}/ernie_v2_eng_{size}", f"ernie_v2_{size}/vocab.txt")
            for size in ("base", "large")
        ),
        *(
            _ernie(f"ernie-3.0-{size}-zh", f"ernie_3.0/ernie_3.0_{size}_zh", f"ernie_3.0/ernie_3.0_{size}_zh_vocab.txt")
            for size in ("xbase", "base", "medium", "mini", "micro", "nano")
        ),
    ]
)


def mirrored(url: str) -> str:
    """$ERNIE_MIRROR stands in for the scheme and host of a published address."""
    mirror = os.environ.get("ERNIE_MIRROR")
    return mirror.rstrip("/") + urlsplit(url).path if mirror else url
