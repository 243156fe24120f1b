"""Inputs and verdicts as text for a terminal."""

from collections.abc import Iterable, Iterator

from opgold.oracle.judging.suggestions import Suggestion
from opgold.oracle.judging.verdict import Verdict
from opgold.spec.call import describe, is_tensor


def printable(text: str) -> str:
    """A backend's words must not move the cursor, or forge a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def inputs_text(arguments: dict[str, object]) -> str:
    def one(name: str, value: object) -> str:
        if isinstance(value, list) and value and is_tensor(value[0]):
            return f"{name}: [{', '.join(map(describe, value))}]"
        return (
            f"{name}: {describe(value)}"
            if is_tensor(value)
            else f"{name}={list(value) if isinstance(value, tuple) else value}"
        )

    return ", ".join(one(name, value) for name, value in arguments.items())


def labelled(rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    return (f"  {label:<9}  {printable(text)}" for label, text in rows if text)


def suggestion_text(accepted_by: Suggestion) -> str:
    built_in = f"the {accepted_by.profile} profile would accept it" if accepted_by.profile else ""
    if not accepted_by.lines:
        return built_in
    lines = f"adding {' and '.join(f'`{line}`' for line in accepted_by.lines)} to a profile file"
    return f"{built_in}, and so would just {lines}" if built_in else f"{lines} would accept it"


def verdict_rows(verdict: Verdict, accepted_by: Suggestion | None, values: str = "") -> list[tuple[str, str]]:
    label = f"at {verdict.where}" if verdict.where else verdict.kind or verdict.status
    kind = [("imprecise", "inside the worst-case interval, but further from the truth than rounding noise explains")]
    suggestion = suggestion_text(accepted_by) if accepted_by else ""
    return [(label, verdict.detail), *kind * (verdict.kind == "imprecise"), ("values", values), ("profile", suggestion)]
