"""What the bodies that are on their way in may hold in memory, together."""

from contextlib import AbstractContextManager
from dataclasses import dataclass


@dataclass
class Budget:
    """Only the event loop uses it, so it needs no lock."""

    most_bytes: int
    held_bytes: int = 0

    @property
    def is_spent(self) -> bool:
        return self.held_bytes > self.most_bytes


@dataclass
class Share(AbstractContextManager["Share", None]):
    """One request's part of a budget. Leaving gives it back."""

    budget: Budget
    held_bytes: int = 0

    def __exit__(self, *_: object) -> None:
        self.give_back()

    def add(self, size: int) -> None:
        self.held_bytes += size
        self.budget.held_bytes += size

    def give_back(self) -> None:
        self.add(-self.held_bytes)
