"""What became of one case of an outside suite."""

from typing import Any, NamedTuple

from opgold.oracle.backends.arrays import is_array

AGREED = ("pass", "both refuse")
NOT_DIFFERENT = (*AGREED, "unjudged", "skipped")


class Translated(NamedTuple):
    op: str
    arguments: dict[str, Any]


class Outcome(NamedTuple):
    suite: str
    entry: str  # The suite's name for the op.
    case: str
    kind: str  # One of NOT_DIFFERENT, a failure's kind, or refused, accepted or traceback.
    detail: str = ""
    call: Translated | None = None

    @property
    def differs(self):
        return self.kind not in NOT_DIFFERENT

    def __str__(self):
        arguments = ", ".join(f"{key}={_shown(value)}" for key, value in self.call.arguments.items())
        return f"{self.suite} {self.entry} {self.case}: {self.call.op}({arguments}): {self.kind}: {self.detail}"


def _shown(value):
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]"
    return f"{value.dtype}{list(value.shape)}".removeprefix("torch.") if is_array(value) else repr(value)
