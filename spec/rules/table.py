"""A table of rules, found by name."""

from collections.abc import Callable
from typing import Any, TypeVar

from opgold.spec.schema import Rule

F = TypeVar("F", bound=Callable[..., Any])


def parts(rule: Rule) -> tuple[str, list[Any]]:
    ((name, arguments),) = rule.items()
    return name, arguments if isinstance(arguments, list) else [arguments]


class Rules(dict[str, Callable[..., Any]]):
    def __call__(self, function: F) -> F:
        if self.setdefault(function.__name__, function) is not function:
            raise ValueError(f"two rules are named {function.__name__}")
        return function

    def apply(self, rule: Rule, subject: Any) -> Any:
        (name,) = rule  # Binding is mostly these calls, so this does without `parts`.
        arguments = rule[name]
        return self[name](subject, *arguments) if isinstance(arguments, list) else self[name](subject, arguments)
