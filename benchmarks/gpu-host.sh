#!/usr/bin/env bash
# Run what needs a GPU, for under 8 minutes. Run it again with the same OUTDIR to go on: see benchmarks/gpu_parts.py.
# It needs a Python with opgold's dependencies, setuptools 77, pytest, numba-cuda and a CUDA build of PyTorch. It
# installs only this checkout, into a temporary folder, and uses no network.
#
# Usage: [PYTHON=python3] benchmarks/gpu-host.sh OUTDIR [--part NAME]... [--seconds N]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# From a copy, since an old build/ in the checkout would bring deleted files back.
mkdir "$work/source"
cp -r "$root"/{pyproject.toml,README.md,LICENSE,api,spec,reference,fast,oracle} "$work/source"
"$python" -m pip install -q --no-deps --no-build-isolation --no-index --target "$work/site" "$work/source"
export PYTHONPATH="$work/site${PYTHONPATH:+:$PYTHONPATH}" OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1
# Compiled kernels outlive the temporary folder.
export NUMBA_CACHE_DIR=${NUMBA_CACHE_DIR:-$root/build/kernels}
"$python" "$root/benchmarks/gpu_parts.py" "$@"
