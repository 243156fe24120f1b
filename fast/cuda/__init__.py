"""The skeletons on an NVIDIA GPU, or on numba's simulator of one."""
