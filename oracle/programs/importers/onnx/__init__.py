"""ONNX files as programs. Importing anything here needs the `onnx` package."""
