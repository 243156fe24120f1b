"""reports/suites.md and reports/suite-gradients.md."""

from collections import Counter, defaultdict

from .differences import DIFFERENCES, cause_of

INTRODUCTION = """\
# Outside suites

opgold's reference against tests that others wrote, loaded from their installed packages. Each case goes through the
ATen or the ONNX importer, and the suite's result is judged with opgold's intervals under the `standard` profile.
A call that the suite holds invalid must be refused there too. `make suites` writes this page from `tests/suites/`, and
fails on a difference that is not listed here.

- **OpInfo:** the reference inputs of each shared entry in {dtypes}, in place too where both sides have that form, and
  its error inputs. The result is PyTorch's own, on a CPU with {vectors}. The counts vary with the CPU.
  Some invalid calls are refused by PyTorch's own checks as they are traced, before any op of opgold's sees them.
- **ONNX:** the tests of one node, with their stored outputs. A node of several instructions is judged as a span.

A case is unjudged when opgold allows any result, as in a cast of NaN to an integer or complex arithmetic on infinities.
"""
TABLES = """
| Suite | Shared entries | Cases | Agree | Both refuse | Unjudged | Differ | Skipped |
|---|--:|--:|--:|--:|--:|--:|--:|
{counts}

## Differences

| Suite | Entries | Cases | Cause |
|---|---|--:|---|
{differences}

## Skipped

Apart from those that save time, most are calls that the importers refuse.

| Suite | Entries | Cases | Reason |
|---|---|--:|---|
{skips}
"""
MOST_NAMED = 6


def _row(*cells):
    return "| " + " | ".join(f"{cell:,}" if isinstance(cell, int) else cell for cell in cells) + " |"


def _entries(counts):
    names = sorted(counts)
    more = f" and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
    return ", ".join(f"`{name}`" for name in names[:MOST_NAMED]) + more


class Record:
    def __init__(self):
        self.kinds, self.causes, self.skips = defaultdict(Counter), defaultdict(Counter), defaultdict(Counter)
        self.unlisted = []

    def add(self, outcome):
        self.kinds[outcome.suite]["differ" if outcome.differs else outcome.kind] += 1
        if outcome.kind == "skipped":
            self.skips[outcome.suite, outcome.detail][outcome.entry] += 1
        elif outcome.differs and (cause := cause_of(outcome)):
            self.causes[cause][outcome.entry] += 1
        elif outcome.differs:
            self.unlisted.append(str(outcome))

    def page(self, suites, introduction):
        counts = []
        for name, suite in suites.items():
            kinds, shared = self.kinds[name], len(suite.shared())
            columns = (kinds[kind] for kind in ("pass", "both refuse", "unjudged", "differ", "skipped"))
            counts.append(_row(suite.TITLE, f"{shared} of {shared + len(suite.unshared())}", kinds.total(), *columns))
        met = [(each, self.causes[each]) for each in DIFFERENCES if each in self.causes]
        differences = [_row(each.suite, _entries(found), found.total(), each.cause) for each, found in met]
        ranked = sorted(self.skips.items(), key=lambda item: (item[0][0] == "ONNX", -item[1].total(), item[0][1]))
        skips = [_row(suite, _entries(found), found.total(), reason) for (suite, reason), found in ranked]
        tables = {"counts": counts, "differences": differences, "skips": skips}
        texts = {name: "\n".join(rows) for name, rows in tables.items()}
        return introduction + TABLES.format(**texts)
