"""A sample of what `make reports` checks."""

import pytest

from opgold.oracle.backends.loading import implementers
from opgold.spec.registry import families, find_op, names_in

from .fault import Fault, shows
from .record import RECORDS, checked, explained


def _one_of_each_family(peer):
    own = ([name for name, op in names_in(each).items() if name == op.name] for each in families())
    return [shared[0] for names in own if (shared := [name for name in names if peer in implementers(name)])]


@pytest.mark.parametrize(("peer", "shard"), [("numpy", "1/1"), ("onnxruntime", "1/1"), ("jax", "1/6")])
def test_a_peer_passes_an_op_of_each_family_or_fails_as_on_record(peer, shard, pytestconfig):
    names = _one_of_each_family(peer)[:: 3 if pytestconfig.option.sample else 1]
    report = checked(peer, names, [None], shard=shard, jobs=1)
    assert explained(peer, report)[1] == []
    assert {result.op for result in report.results if result.counts["pass"]} == set(names)


def test_a_recorded_failure_becomes_a_baseline_entry():
    entries, unexplained = explained("numpy", checked("numpy", ["cumsum"], ["f16"]))
    assert not unexplained and {"op": "cumsum", "kind": "value", "dtypes": ["f16"]}.items() <= entries[0].items()


def test_the_record_names_real_ops():
    for peer, record in RECORDS.items():
        names = {find_op(name).name for fault in record.FAULTS for name in fault.ops.split()}
        assert any(peer in implementers(name) for name in names)


def test_only_a_wrong_number_or_a_refusal_shows_a_fault():
    def example(code, truth, **more):
        return shows("import numpy as np\n", Fault("", None, "", code, truth, **more))

    assert example("np.float16(2048) + np.float16(1) + np.float16(1)", "2050") and example("np.sign(True)", None)
    assert not example("np.sqrt(np.float32(2))", "sqrt(2)") and not example("mistyped", None)
    assert example("np.sign(1)", None, of_invalid_calls=True) and not example("np.sign(1)", None)
