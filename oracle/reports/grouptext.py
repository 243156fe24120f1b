"""A group of failures in words, in full or in brief, and as many in full as there is room for."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from opgold.oracle.failures.causes import Example, Gravity, Remedy, pattern_text
from opgold.oracle.reports.groups import Group, Member, groups_of, mixed
from opgold.oracle.reports.model import ReportData, Result
from opgold.oracle.reports.outline import dtypes_in, some_of
from opgold.oracle.reports.text import labelled, printable, suggestion_text, verdict_rows

WIDTH = 160  # A longer line counts as several, and one of a brief group is cut there.
MOST_OPS = 100
MOST_VARIANTS = 3  # Of a pattern or a remedy, among a group's ops and dtypes.
IN_BRIEF = "Some causes are in brief. --html has each in full with its replay command, as has a check of its op alone."

Row = tuple[str, str]


def _where(result: Result) -> str:
    return f"{result.op} {result.dtype}"


def title(group: Group) -> str:
    results = list({id(result): result for result, _ in group.members}.values())
    ops, first = list(dict.fromkeys(result.op for result in results)), results[0]
    names = f"{some_of(ops, MOST_OPS)}{' in' * (len(ops) > 1)} {', '.join(dtypes_in(results))}"
    source = first.source + " (simulated)" * any(result.simulated for result in results)
    cases = f"{group.count} of {sum(result.counts.total() for result in results)} cases"
    known = sum(len(result.known) for result in results)
    is_new = any(case not in result.known for result, cause in group.members for case in cause.cases)
    return printable(f"{names} on {source}: {cases}" + f", beside {known} known failures" * bool(known and is_new))


def cause_text(group: Group) -> str:
    return printable(group.label.title + ", of no known common cause" * group.is_mixed)


def replay_command(report: ReportData, result: Result, example: Example) -> str:
    if example.replay:
        return shlex.join(example.replay)
    if report.settings_of(result).get("cases") == "watched":
        return "# Run the model under opgold.watch() again, or give the file from save_cases to `opgold check --cases`."
    if result.op.startswith("fused:"):
        return "# A command cannot reach a traced function. Call opgold.check again, with the same seed."
    profile = str(report.settings_of(result).get("profile", "standard"))
    words = ["opgold", "replay", example.case, "--backend", result.backend]
    words += ["--profile", profile] * (profile != "standard")
    words += ["--repeat", str(repeat)] if (repeat := report.settings_of(result).get("repeat")) else []
    names = result.op, result.op.removesuffix("_backward")
    programs = (report.settings_of(result).get(f"program {name}") for name in names)
    words += ["--program", str(program)] if (program := next(filter(None, programs), None)) else []
    advice = "  # For the backend, name a file that has these functions." * (result.backend == "functions")
    return "NUMBA_ENABLE_CUDASIM=1 " * result.simulated + shlex.join(words) + advice


def examples(group: Group) -> list[tuple[str, Result, Example]]:
    """The smallest, and the worst unless that is the same."""
    (result, cause), (other, gravest) = group.smallest, group.worst
    smallest, worst = cause.smallest, gravest.worst
    name = (
        "smallest" if smallest.inputs else "new case" if result.known and smallest.case not in result.known else "case"
    )
    if not worst or (worst.case, worst.verdict.where) == (smallest.case, smallest.verdict.where):
        return [(name, result, smallest)]
    return [(name, result, smallest), ("worst", other, worst)]


def example_rows(group: Group, name: str, result: Result, example: Example) -> list[Row]:
    inputs = f"{_where(result)}, " * (len(group.members) > 1) + example.inputs if example.inputs else example.case
    return [(name, inputs), *verdict_rows(example.verdict, None, example.values)]


def _patterns(group: Group) -> list[str]:
    """One that does not hold for all the group's ops and dtypes says which it is of."""
    by_text = defaultdict(list)
    for result, cause in group.members:
        by_text[pattern_text(cause.conditions, cause.is_alone) or cause.smallest.pattern].append(result)
    if len(by_text) == 1:
        return list(filter(None, by_text))
    texts = sorted(filter(None, by_text), key=lambda text: -len(by_text[text]))[:MOST_VARIANTS]
    return [f"{text}, in {some_of(map(_where, by_text[text]), 4)}" for text in texts]


def _remedies(group: Group) -> Iterator[tuple[Remedy, list[Member]]]:
    """Each with its figures added up."""
    by_lines = defaultdict(list)
    for member in group.members:
        if remedy := member.cause.remedy:
            by_lines[remedy.lines].append((remedy, member))
    for lines, pairs in sorted(by_lines.items(), key=lambda item: -sum(own.tried for own, _ in item[1])):
        own, members = [remedy for remedy, _ in pairs], [member for _, member in pairs]
        profile = Counter(each.profile for each in own).most_common(1)[0][0]
        figures = (sum(getattr(each, name) for each in own) for name in ("tried", "cleared", "unjudged"))
        tried, cleared, unjudged = figures
        same = [each for each in own if each.profile == profile]
        by_profile = sum(each.cleared_by_profile for each in same), sum(each.unjudged_by_profile for each in same)
        yield Remedy(lines, tried, cleared, unjudged, profile, by_profile[0], by_profile[1]), members


def _unjudged(count: int) -> str:
    return f" and leaves {count} unjudged" * bool(count)


def _share(remedy: Remedy) -> str:
    percent = 100 * remedy.cleared // max(remedy.tried, 1)
    return f"clears {remedy.cleared} of {remedy.tried} ({percent}%){_unjudged(remedy.unjudged)}"


def _pasted(remedy: Remedy) -> str:
    return " and ".join(f"`{line}`" for line in remedy.lines)


def _among(group: Group, members: list[Member]) -> str:
    return f" in {some_of((_where(each.result) for each in members), 4)}" * (len(members) < len(group.members))


def _remedy_texts(group: Group) -> Iterator[str]:
    for remedy, members in list(_remedies(group))[:MOST_VARIANTS]:
        where = _among(group, members)
        built_in = f"; the {remedy.profile} profile clears {remedy.cleared_by_profile} of {remedy.tried}"
        built_in += _unjudged(remedy.unjudged_by_profile)
        yield f"adding {_pasted(remedy)} to a profile file {_share(remedy)}{where}" + built_in * bool(remedy.profile)


def finding_rows(group: Group) -> list[Row]:
    """What is known of all its failures."""
    shown = [example for *_, example in examples(group)]
    shape = next((f"; in the {name} case, {each.shape}" for name, _, each in examples(group)[::-1] if each.shape), "")
    rows = [("cause", cause_text(group) + shape), *(("pattern", text) for text in _patterns(group))]
    rows += [("profile", text) for text in (*_remedy_texts(group), suggestion_text(shown[0].accepted_by))]
    cases = ((result, case) for result, cause in group.members for case in cause.cases)
    return rows + [("known", reason) for reason in dict.fromkeys(result.known.get(case, "") for result, case in cases)]


def safe(rows: list[Row]) -> list[Row]:
    return [(printable(label), printable(text)) for label, text in rows if text]


def full_rows(report: ReportData, group: Group) -> list[Row]:
    """The replay commands come last."""
    rows = [row for each in examples(group) for row in example_rows(group, *each)] + finding_rows(group)
    commands = dict.fromkeys(replay_command(report, result, example) for _, result, example in examples(group))
    return safe(rows + [("replay", command) for command in commands])


def brief_rows(group: Group) -> list[Row]:
    rows = []
    for name, result, example in examples(group):
        detail = example.verdict.detail.partition(", allowed")[0].partition("; ")[0] if example.verdict.where else ""
        facts = f"{detail} from {example.values}" if detail and example.values else detail or example.verdict.detail
        inputs = f"; {example.inputs}" * bool(example.inputs and not detail)
        rows.append((name, f"{_where(result)}: " * (len(group.members) > 1) + facts + inputs))
    shares = "; ".join(
        f"{_pasted(remedy)} {_share(remedy)}{_among(group, members) * group.is_mixed}"
        for remedy, members in list(_remedies(group))[:MOST_VARIANTS]
    )
    patterns = _patterns(group) if len({result.op for result, _ in group.members}) == 1 else _patterns(group)[:1]
    room = WIDTH - len(next(labelled([("", " ")]))) + 1
    rows = [(label, text if len(text) <= room else f"{text[: room - 3]}...") for label, text in safe(rows)]
    return rows + safe([*(("pattern", text) for text in patterns[:1]), ("profile", shares)])


class Block(NamedTuple):
    heading: str
    rows: list[Row]
    is_full: bool

    @property
    def lines(self) -> list[str]:
        return [f"FAIL {self.heading}", *labelled(self.rows), *[""] * self.is_full]

    @property
    def height(self) -> int:
        return sum(max(-(-len(line) // WIDTH), 1) for line in self.lines)


def _brief(group: Group) -> Block:
    return Block(f"{title(group)}: {cause_text(group)}", brief_rows(group), is_full=False)


def blocks(report: ReportData, most_lines: int) -> list[Block]:
    """One for every group of new failures, even if that takes more lines. The gravest get what room is left."""
    groups = groups_of(report.results)
    found = list(map(_brief, groups))
    for gravity in reversed(Gravity):
        if sum(block.height for block in found) > most_lines:
            found = list(map(_brief, groups := mixed(groups, gravity)))
    room = most_lines - sum(block.height for block in found)
    for number, group in enumerate(groups):
        full = Block(title(group), full_rows(report, group), is_full=True)
        if (room := room - full.height + found[number].height) < 0 and len(groups) > 1:
            break
        found[number] = full
    return found
