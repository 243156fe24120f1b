"""How NumPy, JAX and ONNX Runtime fail our cases. PyTorch's record is in tests/support/torch_faults."""
