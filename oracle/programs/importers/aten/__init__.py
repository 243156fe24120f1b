"""PyTorch says which ATen calls a function makes, and each becomes core ops. No value comes from PyTorch."""
