"""ONNX files to a graph that can be counted and run."""
