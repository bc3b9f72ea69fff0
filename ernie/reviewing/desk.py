"""Hands out documents and takes decisions, for any number of tabs. Nothing here waits for the learner."""

import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from ernie.automl.options import NO_CLASS
from ernie.reviewing.decisions import Decision, DecisionFile
from ernie.reviewing.material import Material, Value
from ernie.reviewing.progress import Progress
from ernie.reviewing.proposals import Advice, Proposal
from ernie.tasks.fields import Fields
from reader.label_names import MAX_NAME_CHARACTERS
from reader.labels import label_key
from reader.storage import atomic_file
from reader.tables.cells import label_text
from tokenization.errors import InputError

RESERVED_SECONDS = 600  # a document is its tab's for so long after the tab asked for it
MAX_VALUE_CHARACTERS = 10_000
OPENING_CHARACTERS = 160


class Conflict(Exception):
    """The document's decision is no longer the one that the page saw."""

    def __init__(self, present: Decision | None) -> None:
        self.present = present


class NotSaved(Exception):
    """The disk did not take it."""


class Desk:
    def __init__(self, material: Material, file: DecisionFile, skipped: Path) -> None:
        self.material, self._file, self._skipped_path = _with_earlier_decisions(material, file), file, skipped
        self.advice = Advice()  # the learner's latest
        self.doubts: dict[int, Proposal] | None = None  # the audit's, the most doubtful first
        self.on_change: Callable[[], None] = lambda: None
        self._numbers = {key: number for number, key in enumerate(material.keys)}
        self._reserved: dict[str, tuple[str, int, float]] = {}  # by tab: its queue, its document, and since when
        self._lock = threading.RLock()
        keys = json.loads(skipped.read_text()) if skipped.is_file() else []
        self._take_stock(self._numbers[key] for key in keys if key in self._numbers)

    @property
    def queues(self) -> list[str]:
        """Those that this review has, the usual one first."""
        material, has_open = self.material, len(self.material.given) < len(self.material.documents)
        offered = {"teach": has_open, "unaccepted": has_open and material.has_acceptance, "doubtful": material.given}
        return [name for name, is_offered in offered.items() if is_offered]

    @property
    def in_hand(self) -> list[int]:
        """The documents that tabs are showing."""
        with self._lock:
            return [number for _, number, _ in self._reserved.values()]

    @property
    def other_decisions(self) -> list[Decision]:
        """On documents that the input no longer has."""
        return [one for key, one in self._file.by_key.items() if key not in self._numbers]

    def next(self, queue: str, tab: str) -> int | None:
        """That tab's document: the one that it has, until it is decided or skipped, or the first that no tab has."""
        with self._lock:
            now, progress = time.monotonic(), self.progress
            own_queue, own, _ = self._reserved.pop(tab, (None, -1, 0))
            self._reserved = {other: one for other, one in self._reserved.items() if now < one[2] + RESERVED_SECONDS}
            closed = {*self.in_hand, *progress.skipped}
            order = chain([own] * (own_queue == queue), self._order(queue))
            number = next((one for one in order if one not in closed and one not in progress.decided), None)
            if number is not None:
                self._reserved[tab] = queue, number, now
                if self.proposal(number) is None:
                    self.on_change()
            return number

    def _order(self, queue: str) -> Iterator[int]:
        if queue == "doubtful":
            yield from self.doubts or ()
            return
        progress = self.progress
        own = list(filter(progress.is_open, self.advice.queues.get(queue, ())))
        if progress.is_scoring_due and (own or queue == "teach"):
            yield from progress.next_scored(1)
        yield from own
        if queue == "teach":  # the learner has not begun, or is behind
            yield from filter(progress.is_open, reversed(range(len(self.material.documents))))

    def is_being_worked_out(self, queue: str) -> bool:
        if queue == "doubtful":
            return self.doubts is None
        return (
            queue == "unaccepted" and self.advice.state != "failed" and self.advice.may_find_unaccepted(self.progress)
        )

    def proposal(self, number: int) -> Proposal | None:
        return (self.doubts or {}).get(number) or self.advice.proposals.get(number)

    def decision(self, number: int) -> Decision | None:
        return self._file.by_key.get(self.material.keys[number])

    def refresh(self) -> None:
        """Takes up any change that another program has made to the file of decisions."""
        with self._lock:
            if self._file.refresh():
                self._take_stock(self.progress.skipped)

    def decide(
        self, number: int, value: Value, revision: str | None, reviewer: str = "", tab: str = ""
    ) -> Decision | None:
        """On disk when it returns. None removes the decision. `revision` is that of the one that the page saw."""
        with self._lock:
            self.refresh()
            value, present = None if value is None else self._checked(value), self.decision(number)
            has_seen = (present and present.shown["revision"]) == revision
            if (present and present.value) == value:  # a request that was sent again, or another reviewer agrees
                if present and not has_seen and tab not in present.tabs:  # so that the first cannot undo it unasked
                    self._file.by_key[self.material.keys[number]] = present._replace(tabs=(*present.tabs, tab))
                return self.decision(number)
            if not has_seen:
                raise Conflict(present)
            try:
                decision = self._file.record(number, value, reviewer, tab)
            except InputError as error:
                raise NotSaved(str(error)) from None
            self._take_stock(self.progress.skipped)
            return decision

    def skip(self, numbers: Iterable[int], skipped: bool) -> None:
        with self._lock:
            now = self.progress.skipped.union(numbers) if skipped else self.progress.skipped.difference(numbers)
            try:
                with atomic_file(self._skipped_path) as draft:
                    draft.write_text(json.dumps([self.material.keys[number] for number in now]))
            except OSError as error:
                raise NotSaved(
                    f"{self._skipped_path}: cannot be written ({error.strerror}). Free some space."
                ) from None
            self._take_stock(now)

    def past(self, query: str) -> list[int]:
        """The decided documents that have those characters in their id, value or text, the latest first."""
        self.refresh()
        documents, wanted = self.material.documents, query.casefold()
        return [
            number
            for number, value in reversed(self.progress.decided.items())
            if not wanted
            or any(wanted in str(one).casefold() for one in (documents[number].id, value, documents[number].text))
        ]

    def _take_stock(self, skipped: Iterable[int]) -> None:
        decided = {self._numbers[key]: one.value for key, one in self._file.by_key.items() if key in self._numbers}
        self.progress = Progress(self.material, decided, frozenset(skipped).difference(decided))
        self.names = self.material.names_with(one.value for one in self._file.by_key.values())
        self.on_change()

    def _checked(self, value: Any) -> Value:
        task = self.material.task
        if task == Fields.name:
            if not (
                isinstance(value, dict) and value.keys() <= self.names.keys() and all(map(_are_texts, value.values()))
            ):
                raise InputError("A decision must give a list of values for each field.")
            if any(len(one) > MAX_VALUE_CHARACTERS for own in value.values() for one in own):
                raise InputError(f"A value has over {MAX_VALUE_CHARACTERS:,} characters. Select less.")
            tidy = {name: [" ".join(one.split()) for one in value.get(name, ())] for name in self.names}
            return {name: list(dict.fromkeys(filter(None, own))) for name, own in tidy.items()}
        labels = value if task == "multi_label" else [value]
        if not _are_texts(labels) or not all(0 < len(one.strip()) <= MAX_NAME_CHARACTERS for one in labels):
            kind = "a list of labels" if task == "multi_label" else "a label"
            raise InputError(f"A decision must be {kind}, of 1 to {MAX_NAME_CHARACTERS} characters.")
        known = {label_key(name): name for name in (NO_CLASS, *self.names)}
        labels = [
            one if one in self.names else known.get(label_key(one), label_text(" ".join(one.split()))) for one in labels
        ]
        return sorted(set(labels)) if task == "multi_label" else labels[0]


def _with_earlier_decisions(material: Material, file: DecisionFile) -> Material:
    """A model that was stored after a decision was made may have learnt it, as one from the Train button has."""
    if (stored := material.model_time) is None:
        return material
    earlier = {key for key, one in file.by_key.items() if one.is_before(stored)}
    numbers = (number for number, key in enumerate(material.keys) if key in earlier)
    return replace(material, seen_by_model=material.seen_by_model.union(numbers))


def _are_texts(items: object) -> bool:
    return isinstance(items, list) and all(isinstance(one, str) for one in items)
