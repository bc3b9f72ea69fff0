"""The learning rate at each step, as the original defines it, and the clock that can hurry it along."""

import math
from dataclasses import dataclass

from ernie.training.checkpoints import RunState


@dataclass(frozen=True)
class Schedule:
    kind: str
    peak: float
    warmup_steps: int
    total_steps: int

    def rate(self, step: float) -> float:
        """`step` counts from 0, and may lie between two steps. Without warm-up the rate is constant."""
        warmup = self.warmup_steps
        if not warmup:
            return self.peak
        if self.kind == "noam_decay":
            return self.peak * min((step + 1) / warmup, math.sqrt(warmup / (step + 1)))
        if step < warmup:
            return self.peak * step / warmup
        return self.peak * max(0.0, 1 - step / self.total_steps)


@dataclass(frozen=True)
class Clock:
    """--max_seconds. The steps share what the head's first fit has left of it."""

    limit: float | None
    total_steps: int

    def position(self, state: RunState) -> float:
        """On the schedule, in steps: whichever is further along, the steps or the clock."""
        if self.limit is None:
            return state.step
        allowed = self.limit - state.probe_seconds
        share = min(1.0, state.step_seconds / allowed) if allowed > 0 else 1.0
        return max(state.step, share * self.total_steps)

    def last_step(self, state: RunState) -> int:
        """The last that ends in time, at the pace so far."""
        if self.limit is None or not state.step_seconds:
            return self.total_steps
        left = max(0.0, self.limit - state.probe_seconds - state.step_seconds)
        return int(min(self.total_steps, state.step + left / state.step_seconds * state.timed_steps))
