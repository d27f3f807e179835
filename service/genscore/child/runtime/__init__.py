"""Run a model with onnxruntime, in batches, on every core."""
