"""`eval`, `predict` and `embed` under the launcher: the ranks take chunks in turn, and rank 0 gets every answer."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from ernie.inference.predictor import CHUNK_CHARACTERS
from ernie.inference.unread import Unread, gathered_in
from ernie.options import EvalOptions
from ernie.runtime.device import choose_device, launched_ranks
from ernie.tasks import Example
from ernie.training.datasets import text_hash
from reader.corpus import chunks
from tokenization.errors import InputError

Chosen = TypeVar("Chosen", bound=EvalOptions)

CHUNK_DOCUMENTS = 256


class Ranks:
    """Without a launcher there is one, and Paddle is not needed."""

    def __init__(self, options: EvalOptions) -> None:
        self._world = None
        if launched_ranks() > 1:
            if options.input == "-":
                raise InputError("--input -: every rank reads the input, so it must be a file. Save it as one.")
            device = choose_device(options.device, options.use_cuda, together=True)
            from ernie.training.world import join_world  # it imports Paddle

            self._world = join_world(device)

    @property
    def leads(self) -> bool:
        return self._world is None or self._world.leads

    def on_leader(self, action: Callable[[], Any]) -> Any:
        """Rank 0 alone writes, so nodes need no shared disk."""
        return self._world.from_leader(action) if self._world else action()

    def agreed(self, options: Chosen) -> Chosen:
        return replace(options, device=self._world.device) if self._world else options

    def share(self, work: Callable[[Iterable[Example]], Iterable[Any]], examples: Iterable[Example]) -> Iterator[Any]:
        """What `work` gives for each example, as JSON values, in order. Every rank must read it to its end."""
        if not (world := self._world):
            yield from work(examples)
            return
        parts, unread = chunks(examples, CHUNK_CHARACTERS, CHUNK_DOCUMENTS), Unread()
        while True:
            try:
                turn = list(islice(parts, world.size))
                texts = hashlib.sha256(b"".join(text_hash(one) for part in turn for one in part)).hexdigest()
                with gathered_in(unread):
                    found = list(work(turn[world.rank])) if world.rank < len(turn) else []
                own = {"texts": texts, "found": found, "unread": unread.tokens, "tokens": unread.total}
            except InputError as error:  # the other ranks are waiting, and must stop too
                own = {"error": str(error)}
            results = world.gather(own)
            for rank, result in enumerate(results):
                if "error" in result:
                    raise InputError(result["error"])
                if result["texts"] != results[0]["texts"]:
                    raise InputError(
                        f"--input: rank {rank} reads other texts than rank 0. Give every node the same file."
                    )
            if not turn:
                if world.leads:
                    counts = (sum(result[name] for result in results) for name in ("unread", "tokens"))
                    Unread(unread.segmenter, *counts).report()
                return
            yield from (one for result in results for one in result["found"])
