"""The numba path. Ops are written once over `Device`, which cpu/ and cuda/ implement."""
