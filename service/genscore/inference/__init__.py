"""Run a model on a dataset: bind columns to inputs, call onnxruntime, and read predictions from the outputs."""
