"""The `cuda` backend against a faulty driver, and its cache of PTX."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest

import opgold
from cuda_runs import needs_extra

pytestmark = needs_extra


def nothing():
    pass


def test_the_disk_cache_spares_a_compilation_and_survives_damage(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    from opgold.fast.core import disk
    from opgold.fast.cuda import compiling
    from opgold.fast.cuda.runtime import kernel

    compiled: list[Any] = []
    monkeypatch.setattr(disk, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(compiling, "compile_ptx", lambda *given: compiled.append(given) or f"code for {given[2]}")

    def fetch(capability: tuple[int, int]) -> tuple[str, int]:
        return compiling.cached_ptx(kernel(nothing, 1), (), capability, 13000), len(compiled)

    assert fetch((9, 0)) == fetch((9, 0)) == ("code for (9, 0)", 1)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-3])
    assert fetch((9, 0)) == ("code for (9, 0)", 2)
    assert fetch((8, 0)) == ("code for (8, 0)", 3)


class FakeDriver:
    """Every call succeeds, apart from those that are given an error code."""

    def __init__(self, attribute: int = 9, **codes: int) -> None:
        self.codes, self.results = (
            codes,
            {"DeviceGetAttribute": attribute, "DeviceGetName": b"card\0", "GetErrorString": b"bad"},
        )

    def function(self, name: str) -> Any:
        def call(*_: Any) -> Any:
            code = self.codes.get(name, 0)
            return (code,) if name == "cuInit" else (code, self.results.get(name[2:], 256))

        return call


def open_with(library: Any, patch: pytest.MonkeyPatch) -> Any:
    from opgold.fast.cuda import device, driver

    def missing(*_: Any) -> Any:
        raise RuntimeError

    functions = {
        name: library.function(name) if library else missing for name in dir(driver.driver) if name[:2] == "cu"
    }
    patch.setattr(driver, "driver", SimpleNamespace(**{**vars(driver.driver), **functions}))
    return device.open_device()


@pytest.mark.parametrize(
    ("library", "message"),
    [(None, "no NVIDIA driver"), (FakeDriver(cuInit=100), "no GPU"), (FakeDriver(attribute=7), "too old")],
    ids=["driver", "gpu", "old"],
)
def test_opening_says_what_is_missing(library: Any, message: str, monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(opgold.UsageError, match=message):
        open_with(library, monkeypatch)


def test_compiling_has_our_context_and_leaves_the_threads_own(monkeypatch: pytest.MonkeyPatch) -> None:
    """numba would refuse a context that is not primary, and leave one current where there was none."""
    from opgold.fast.cuda import driver

    device, contexts, seen = open_with(FakeDriver(), monkeypatch), ["the thread's own"], []
    driver.driver.cuCtxPushCurrent, driver.driver.cuCtxPopCurrent = contexts.append, contexts.pop
    monkeypatch.setattr(driver, "cached_ptx", lambda *_: seen.append(contexts[-1]) or ".entry name")
    device.arange(3)
    assert seen == [device.runtime._context]
    assert contexts == ["the thread's own"]


def test_launches_name_the_stream_that_all_threads_share(monkeypatch: pytest.MonkeyPatch) -> None:
    from opgold.fast.cuda import driver

    device, streams = open_with(FakeDriver(), monkeypatch), []
    driver.driver.cuLaunchKernelEx = lambda configuration, *_: streams.append(int(configuration.hStream)) or (0,)
    driver.driver.cuStreamQuery = lambda stream: streams.append(int(stream)) or (0,)
    monkeypatch.setattr(driver, "cached_ptx", lambda *_: ".entry name")
    device.arange(3)
    assert device.runtime.is_idle()
    assert streams == [driver.driver.CU_STREAM_LEGACY] * 2


def test_opening_names_the_missing_extra(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("opgold.fast.cuda.device.find_spec", lambda _: None)
    with pytest.raises(opgold.UsageError, match=r"pip install .*\[cuda\]"):
        open_with(FakeDriver(), monkeypatch)


@pytest.mark.parametrize("sticky", [False, True])
def test_only_a_sticky_error_loses_the_device(sticky: bool, monkeypatch: pytest.MonkeyPatch) -> None:
    device = open_with(FakeDriver(cuMemcpyDtoH=700, cuCtxSynchronize=700 * sticky), monkeypatch)
    with pytest.raises(RuntimeError, match="CUDA error 700"):
        device.download(device.upload(np.ones(3)))
    assert device.lost == sticky
