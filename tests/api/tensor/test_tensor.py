"""The handle: its storage, views, operators and exchanges with other libraries."""

import copy
import ctypes
import gc
import operator
import pickle

import ml_dtypes
import numpy as np
import pytest

import opgold
from opgold import Tensor

GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture
def x():
    return Tensor(GRID)


def test_metadata_is_read_or_called(x):
    assert x.shape == x.shape() == x.sizes() == x.metadata_shape() == x.metadata_sizes() == [2, 3, 4]
    assert x.strides == x.strides() == x.metadata_strides() == (12, 4, 1)
    assert (x.ndim, x.ndim(), x.metadata_ndim(), x.numel(), x.metadata_numel()) == (3, 3, 3, 24, 24)
    assert (x.nbytes(), x.metadata_nbytes(), x.device(), x.stream().device) == (96, 96, "cpu", "cpu")
    assert x.dtype == x.dtype() == "f32" and x.dtype == np.float32 and x.dtype != "f64"
    assert np.zeros(1, x.to("f16").dtype).dtype == np.float16
    assert x.defined() and not (x.is_fake() or x.is_pinned() or x.is_quantized())
    assert x.reshape([x.shape_host(1), x.numel_host() // 3]).shape == (3, 8) == x.reshape(x.ndim, -1).shape


def test_an_undefined_tensor_says_so():
    nothing = Tensor()
    assert not nothing.defined() and nothing.is_complete() and nothing.to_string() == "Tensor(undefined)"
    assert Tensor([1.0, 1.0]).rms_norm(nothing).shape == (2,)
    with pytest.raises(opgold.UsageError, match="undefined"):
        nothing.status()


def test_a_second_handle_is_the_same_and_a_view_is_an_alias(x):
    for same in (Tensor(x), x.shallow_clone(), +x, x.to("cpu"), x.to("f32"), x.copy(), x.add_(0)):
        assert same.is_same(x) and same.is_alias_of(x)
    for view in (x.reshape([6, 4]), x.contiguous(), x[1]):
        assert view.is_alias_of(x) and not view.is_same(x)
    copies = [x.clone(), x.copy("cpu", True), x.copy_to_cpu(), x.contiguous(True), x.cast("f32", True), x[[0, 1]]]
    for own in [*copies, x.transpose(0, 1).contiguous().transpose(0, 1)]:
        assert not own.is_alias_of(x) and own.tolist() == GRID.tolist()
    assert not x.transpose(0, 2).reshape([24]).is_alias_of(x)


def test_a_deep_copy_or_a_pickle_has_memory_of_its_own(x):
    assert copy.copy(x).is_same(x) and copy.deepcopy(Tensor.fake(x)).is_fake() and not copy.deepcopy(Tensor()).defined()
    for own in (copy.deepcopy(x[1]), pickle.loads(pickle.dumps(x[1]))):
        assert not own.is_alias_of(x) and own.tolist() == GRID[1].tolist()


VIEWS = {
    "reshape": (lambda t: t.reshape(6, 4), lambda a: a.reshape(6, 4)),
    "reshape_as": (lambda t: t.reshape_as(np.zeros(24)), lambda a: a.reshape(24)),
    "permute": (lambda t: t.permute(2, 0, 1), lambda a: a.transpose(2, 0, 1)),
    "index": (lambda t: t[1, None, ..., 1::2], lambda a: a[1, None, ..., 1::2]),
    "element": (lambda t: t[1, 2, 3], lambda a: a[1, 2, 3, ...]),
    "chain": (lambda t: t.narrow(2, 1, 2).select(0, -1).transpose(0, 1), lambda a: a[-1, :, 1:3].T),
    "chunk": (lambda t: t.chunk(2, 2)[1].unsqueeze(0), lambda a: a[None, ..., 2:]),
    "diagonal": (lambda t: t.diagonal(1, 1, 2), lambda a: a.reshape(2, 12)[:, 1::5]),
}


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize("mode", ["eager", "deferred", "program"])
def test_writes_go_through_a_view_in_both_directions(name, mode, x):
    def function(whole, view_of=VIEWS[name][0]):
        whole = whole * 1
        view = view_of(whole)
        before = view * 1
        view += 100
        whole *= 2
        return whole, view, before

    if mode == "deferred":
        with opgold.tracing():
            found = function(x)
    else:
        found = function(x) if mode == "eager" else opgold.Program.trace(function, x).run([x]).values()
    assert [np.asarray(t).tolist() for t in found] == [a.tolist() for a in function(GRID, VIEWS[name][1])]


def test_what_cannot_be_written_is_refused(x):
    with pytest.raises(opgold.ArgumentError, match="share one place"):
        x[0, 0].expand([2, 4]).add_(1)
    with pytest.raises(opgold.ArgumentError, match="read-only"):
        Tensor.from_blob(b"\0" * 4, [4], "u8").zero_()
    with pytest.raises(opgold.ShapeError):
        x[0].add_(x)
    assert x.tolist() == GRID.tolist()


def test_an_operand_may_overlap_the_target():
    a = Tensor([[0, 1], [2, 3]])
    assert a.add_(a.transpose(0, 1)).tolist() == [[0, 3], [3, 6]]
    assert a.copy_(a.transpose(0, 1)[1]).tolist() == [[3, 6], [3, 6]]


def test_assignment_and_copying_convert_and_broadcast(x):
    wanted = GRID.copy()
    for each in (x, wanted):
        each[0, :, 1] = 7
        each[1, [0, 2]] = np.int64([1, 2, 3, 4])
        each[each > 15] = -1
        each[0, 0] += 0.5
    assert x.tolist() == wanted.tolist()
    assert x[1].copy_into(Tensor([1, 2, 3, 4])).is_alias_of(x) and x[1].tolist() == [[1, 2, 3, 4]] * 3


def test_squeezing_in_place_changes_every_handle_but_no_view(x):
    handle, view = Tensor(x), x[:]
    assert x.unsqueeze_(1) is x and (handle.shape, view.shape) == ((2, 1, 3, 4), (2, 3, 4))
    assert x.squeeze_([1]).shape == (2, 3, 4) and x.is_alias_of(view)


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "and_",
        "or_",
        "xor",
        "lshift",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
    ],
)
def test_operators_take_a_tensor_array_or_number_on_either_side(name):
    a, b, apply = np.int64([1, 2, 8]), np.int64([4, 2, 1]), getattr(operator, name)
    for left, right in [(Tensor(a), Tensor(b)), (Tensor(a), 2), (2, Tensor(b)), (a, Tensor(b))]:
        assert apply(left, right).tolist() == apply(np.asarray(left), np.asarray(right)).tolist()


def test_a_number_on_the_left_is_weakly_typed():
    assert (1.5 - Tensor([3], "u8")).tolist() == [-1.5]
    assert (70000 / Tensor(2, "f16")).dtype == "f16" and (70000 / Tensor(2, "f16")).item() == 35008


def test_other_operators(x):
    assert ((-x).tolist(), abs(-x).tolist()) == ((-GRID).tolist(), GRID.tolist())
    assert (x[0] @ x[1].transpose(0, 1)).tolist() == (GRID[0] @ GRID[1].T).tolist()
    assert (~(x > 0)).sum().item() == 1 and [len(row) for row in x] == [3, 3]
    assert (x == None) is False and x in {x} and 23 in x and 24 not in x  # noqa: E711
    with pytest.raises(opgold.ShapeError, match="one element"):
        bool(x)


def test_the_overloads_of_cpp(x):
    assert (x.max().shape, x.max().item(), x.min().item()) == ((), 23, 0)
    assert x.max([0, 2], True).tolist() == [[[15], [19], [23]]] and x.min(dims=[1, 2]).tolist() == [0, 12]
    assert [each.tolist() for each in x[0].max(1)] == [[3, 7, 11], [3, 3, 3]]
    assert [each.tolist() for each in (x > 21).where()] == [[1, 1], [2, 2], [2, 3]]
    assert x.slice(2, 1, 4, 2).tolist() == x.slice([2], [1], [4], [2]).tolist() == GRID[..., 1::2].tolist()
    assert x.apply(Tensor.sum).item() == x.apply(type("Module", (), {"forward": Tensor.sum})).item() == 276


def test_making_and_reading():
    assert Tensor.full_i64_impl([2], 2**53 + 1, "i64", "cpu", None).item_as_vec("i64") == [2**53 + 1] * 2
    assert Tensor.full([], 2**64 - 1, "u64", "cpu").item() == 2**64 - 1
    assert Tensor.empty_reserved([2, 3], "bf16").nbytes == 12 and Tensor.ones([1], where="cpu").item("f32") == 1
    source = np.int16([1, 2, 3, 4])
    copies = [Tensor.from_data(each, [2, 2], "i16") for each in (source, source.data, source.ctypes.data, [1, 2, 3, 4])]
    source[:] = 0
    assert [own.tolist() for own in copies] == [[[1, 2], [3, 4]]] * 4
    assert (copies[0].status(), (copies[0] + 1).synchronize().status()) == ("available", Tensor.Status.Evaluated)
    assert Tensor.arange(20).to_string().startswith("Tensor(i64[20], device=cpu, numel=20, [0, 1, 2,")
    for wrong in (lambda: copies[0][0, 0].item("f32"), copies[0].item_as_vec, lambda: Tensor.from_data([1], [2])):
        with pytest.raises(opgold.OpError):
            wrong()


def test_a_blob_is_shared_and_deleted_once_after_its_last_user():
    memory, deleted = np.arange(6, dtype=np.int32), []
    blob = Tensor.from_blob(memory.ctypes.data, [2, 3], [1, 2], "i32", "cpu", deleted.append)
    assert blob.tolist() == [[0, 2, 4], [1, 3, 5]] and not blob.is_contiguous()
    row = blob[1].neg_()
    assert memory.tolist() == [0, -1, 2, -3, 4, -5] and row.is_alias_of(Tensor.from_blob(memory, [6], "i32"))
    assert row.const_data_ptr() == row.device_const_data_ptr() == memory.ctypes.data + 4
    assert row.mutable_data_ptr() == row.device_mutable_data_ptr()
    ctypes.c_int32.from_address(row.mutable_data_ptr()).value = 9
    array = np.from_dlpack(row)
    del blob, row
    assert array[0] == 9 and deleted == []
    del array
    assert deleted == [memory.ctypes.data]


def test_a_blob_is_checked_and_its_deleter_may_fail():
    assert Tensor.from_blob(bytearray(4), [4], "u8", deleter=lambda _: 1 / 0, pinned_for="cuda").is_pinned()
    gc.collect()
    for data, cause in [
        (bytearray(7), "must have 8 bytes"),
        (0, "must be an address"),
        (np.zeros(9, "u1")[1:], "align"),
    ]:
        with pytest.raises(opgold.OpError, match=cause):
            Tensor.from_blob(data, [2], "f32")


def test_a_fake_tensor_has_metadata_and_no_data(x):
    fake = Tensor.fake([1 << 15, 1 << 15], "bf16")
    result = (fake @ fake).transpose(0, 1).add_(1)
    assert result.is_fake() and (result.nbytes, result.strides) == (1 << 31, (1, 1 << 15))
    assert Tensor.fake(x).shape_host().tolist() == [2, 3, 4] and "<fake>" in fake.to_string()
    for read in (fake.tolist, fake.const_data_ptr, lambda: x.add_(Tensor.fake(x))):
        with pytest.raises(opgold.UsageError, match="declared but unloaded"):
            read()


@pytest.mark.parametrize("dtype", ["float32", "bool", "complex64", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_dlpack_shares_memory_with_torch_both_ways(dtype):
    torch = pytest.importorskip("torch")
    theirs = torch.tensor([[1, 0, 1], [0, 0, 1]]).to(getattr(torch, dtype)).T
    ours = Tensor.from_dlpack(theirs)
    assert (ours.dtype, ours.strides, ours.const_data_ptr()) == (dtype, (1, 3), theirs.data_ptr())
    back = torch.from_dlpack(ours)
    ours.numpy()[1] = 1
    assert back.dtype == theirs.dtype and back.tolist() == theirs.tolist() == [[1, 0], [1, 1], [1, 1]]


def test_dlpack_copies_or_refuses_as_asked(x):
    assert Tensor.from_dlpack(x).is_alias_of(x) and not np.shares_memory(np.from_dlpack(x, copy=True), x.numpy())
    with pytest.raises(BufferError, match="cannot describe i4"):
        Tensor(np.ones(2, ml_dtypes.int4)).__dlpack__()
    with pytest.raises(BufferError, match="cannot be shared"):
        x.__dlpack__(dl_device=(2, 0), copy=False)
