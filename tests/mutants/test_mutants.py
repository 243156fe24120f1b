import pytest

from opgold.spec.registry import find_op

from .equivalents import why_equivalent
from .faults import BACKWARD_KINDS, KINDS, Mutant, mutants_of
from .report import page, single_fault_section
from .score import drawn, scores
from .trials import failures_on_cases

pytestmark = pytest.mark.filterwarnings("ignore")


def test_every_kind_is_caught_in_a_product_and_opinfo_misses_some(pytestconfig):
    kept, dropped = drawn([find_op("linear")], len(KINDS) * (1 if pytestconfig.option.sample else 2), 0)
    found = list(scores(kept, 0))
    assert {each.mutant.kind for each in found} == set(KINDS)
    assert [str(each.mutant) for each in found if not each.by_cases] == []
    assert {each.by_opinfo for each in found} >= {True, False}
    assert f"catch {len(kept)} (100.0%)" in single_fault_section(found, dropped, 0)


def test_a_right_kernel_is_not_caught():
    assert not failures_on_cases([Mutant("relu", "f32", "none", "none", lambda run, call: run(call))], 0)


@pytest.mark.parametrize("op", ["zeros_like", "sin"])
def test_what_is_called_equivalent_is_never_caught(op):
    equivalent = [each for each in mutants_of(find_op(op)) if each.dtype == "f32" and why_equivalent(each)]
    assert equivalent and not failures_on_cases(equivalent, 0)


def test_every_kind_is_caught_in_a_backward_op():
    kept, _ = drawn([find_op("mv_backward")], len(BACKWARD_KINDS), 0)
    assert {each.kind for each in kept} == set(BACKWARD_KINDS)
    assert [str(each.mutant) for each in scores(kept, 0, with_opinfo=False) if not each.by_cases] == []


@pytest.mark.one_in(2)
@pytest.mark.parametrize(
    ("op", "fault", "is_equivalent"),
    [
        ("flip", "reads x one short on the last axis", True),
        ("flip", "rounds towards zero", True),
        ("floor", "reads grad one short on the last axis", True),
        ("amin", "reads NaN in x as 0", True),
        ("exp", "reads NaN in x as 0", False),
        ("exp", "rounds towards zero", False),
        ("linear", "reads bias one short on the last axis", False),  # Under an activation.
    ],
)
def test_probes_tell_which_backward_mutants_are_equivalent(op, fault, is_equivalent):
    mutant = next(each for each in mutants_of(find_op(f"{op}_backward")) if each.fault == fault)
    assert bool(why_equivalent(mutant)) == is_equivalent


def test_a_page_keeps_the_sections_that_were_not_measured_again():
    earlier = page(["## A\n\n1\n\n### Not caught\n", "## B\n\n2\n"])
    assert page(["## B\n\n3\n"], earlier) == earlier.replace("2", "3")
