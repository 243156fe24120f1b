"""The hardware and the versions that a run had."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from opgold.oracle.reports.model import ReportData

_PACKAGES = ("numpy", "scipy", "ml_dtypes", "mpmath", "numba", "numba-cuda", "torch", "jax", "onnxruntime")


def _processor() -> str:
    with suppress(OSError):
        if match := re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text("utf-8"), re.MULTILINE):
            return match[1]
    return platform.machine()


def _gpus() -> str:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        lines = subprocess.run(
            command, capture_output=True, encoding="utf-8", timeout=10, check=True
        ).stdout.splitlines()
        return "; ".join(line.replace(", ", ", driver ") for line in dict.fromkeys(lines))
    return ""


@cache
def _this_machine() -> dict[str, str]:
    facts = {"cpu": f"{_processor()}, {os.cpu_count()} cores", "gpu": _gpus()}
    facts |= {"system": platform.platform(), "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            facts[package] = version(package)
    return {name: fact for name, fact in facts.items() if fact}


def machines_of(report: ReportData) -> list[dict[str, str]]:
    return [dict(_this_machine())] if report.machines is None else report.machines
