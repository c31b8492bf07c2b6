"""The network on a CPU: matrix products in ONNX Runtime, and the rest in NumPy."""
