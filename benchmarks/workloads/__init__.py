"""What on_cpu.py times: each op's arguments, and the same work in PyTorch and ONNX Runtime."""
