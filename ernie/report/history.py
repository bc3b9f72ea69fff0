"""events.jsonl as the story of one unbroken run."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Event = dict[str, Any]
Point = tuple[float, float]


@dataclass(frozen=True)
class History:
    events: list[Event] = field(default_factory=list)

    def of(self, kind: str) -> list[Event]:
        return [event for event in self.events if event["event"] == kind]

    def last(self, kind: str) -> Event:
        return next(reversed(self.of(kind)), {})

    def series(self, kind: str, name: str) -> list[Point]:
        """(step, value) in order, without the values that are null."""
        latest = {event["step"]: event.get(name) for event in self.of(kind)}
        return sorted((step, value) for step, value in latest.items() if isinstance(value, int | float))


def read_history(path: Path) -> History:
    """A start cancels whatever was noted beyond its step, since those steps are taken again."""
    events: list[Event] = []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        try:
            event = json.loads(line)
            kind, step = event["event"], int(event["step"])
        except (ValueError, KeyError, TypeError):  # a power cut can leave anything
            continue
        if kind == "start":
            events = [earlier for earlier in events if earlier["step"] <= step]
        events.append(event)
    return History(events)
