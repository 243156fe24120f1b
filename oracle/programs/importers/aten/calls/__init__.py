"""The translations of ATen calls, by family. Every file here is loaded."""
