"""All that parses what a user sent. It runs only in the sandbox: a few hundred bytes of ONNX can kill a process."""
