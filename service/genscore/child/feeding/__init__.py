"""From columns to tensors: which go to which input, in what shape and scale."""
