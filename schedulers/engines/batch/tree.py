"""A tree of queues or accounts, in which a member's usage counts for all of its ancestors."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(eq=False)
class Branch(Generic[T]):
    """One queue or account, with its rules and its place in the tree."""

    name: str
    rules: T
    parent: "Branch[T] | None" = field(default=None, repr=False)
    children: "dict[str, Branch[T]]" = field(default_factory=dict)

    @property
    def path(self) -> str:
        return f"{self.parent.path}.{self.name}" if self.parent else self.name

    def add(self, name: str, rules: T) -> "Branch[T]":
        child = self.children[name] = Branch(name, rules, self)
        return child

    def upwards(self) -> "Iterator[Branch[T]]":
        """Yield this branch and then its ancestors, up to the root."""
        branch: Branch[T] | None = self
        while branch:
            yield branch
            branch = branch.parent

    def walk(self) -> "Iterator[Branch[T]]":
        """Yield this branch and all below it, parents before their children."""
        yield self
        for child in self.children.values():
            yield from child.walk()
