"""How NumPy, PyTorch, JAX and ONNX Runtime fail our cases."""
