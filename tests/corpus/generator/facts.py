"""What the source framework says about a model, and the MEC that follows from that."""

import math
from itertools import pairwise

import numpy as np


def dense_capacity(widths, tied=()):
    """A chain of dense layers; the layers numbered in `tied` share one set of weights."""
    sizes = [(inputs + 1) * units for inputs, units in pairwise(widths)]
    bits = [sizes[0], *(min(sizes[i], min(widths[1 : i + 1]) + widths[i + 1]) for i in range(1, len(sizes)))]
    shared = sum(bits[i] for i in tied)
    return sum(bits) - shared + (min(shared, sizes[tied[0]]) if tied else 0)


def capacity(shape):
    """MEC from the source model's architecture, never from the exported graph; None where it is an estimate."""
    sizes = {name: math.prod(map(int, dims.split("x"))) for name, dims in shape.get("tensors", {}).items()}
    match shape["kind"]:
        case "mlp" | "linear":
            return dense_capacity(shape["widths"], shape.get("tied_layers", ()))
        case "trees":
            return shape["leaves"]
        case "svm":
            return shape["dual_coefficients"] + shape["intercepts"]
        case "knn":
            return shape["stored_rows"]
        case "cnn" | "resnet":  # one dense layer at the end; BatchNorm leaves one bias per channel
            return sum(sizes.values()) - shape.get("batchnorm_channels", 0)
        case "lstm" | "transformer":
            return sum(size for name, size in sizes.items() if "bias_hh" not in name and ".norm" not in name)
    return None


def tree_facts(leaves, **more):
    """Facts for binary trees, from the leaf count of each."""
    total = int(sum(leaves))
    shape = {"kind": "trees", "trees": len(leaves), "splits": total - len(leaves), "leaves": total}
    return {"parameters": None, "architecture": {**shape, **more}}


def sklearn_tree_facts(trees):
    return tree_facts([tree.get_n_leaves() for tree in trees])


def linear_facts(model):
    outputs, inputs = np.atleast_2d(model.coef_).shape
    return {"parameters": (inputs + 1) * outputs, "architecture": {"kind": "linear", "widths": [inputs, outputs]}}


def svc_facts(model):
    vectors, features = model.support_vectors_.shape
    shape = {
        "kind": "svm",
        "support_vectors": vectors,
        "features": features,
        "classes": len(model.classes_),
        "dual_coefficients": model.dual_coef_.size,
        "intercepts": model.intercept_.size,
    }
    return {"parameters": None, "architecture": shape}


def knn_facts(model):
    shape = {
        "kind": "knn",
        "stored_rows": model.n_samples_fit_,
        "features": model.n_features_in_,
        "k": model.n_neighbors,
        "classes": len(model.classes_),
    }
    return {"parameters": None, "architecture": shape}


def bayes_facts(model):
    shape = {"kind": "gaussian_nb", "classes": len(model.classes_), "features": model.n_features_in_}
    return {"parameters": model.theta_.size + model.var_.size + model.class_prior_.size, "architecture": shape}


def sklearn_mlp_facts(model):
    widths = [model.n_features_in_, *(bias.size for bias in model.intercepts_)]
    parameters = sum(array.size for array in model.coefs_ + model.intercepts_)
    return {"parameters": parameters, "architecture": {"kind": "mlp", "widths": widths}}


def torch_facts(model, kind, **more):
    tensors = {name: "x".join(map(str, p.shape)) for name, p in model.named_parameters()}
    return {
        "parameters": sum(p.numel() for p in model.parameters()),
        "architecture": {"kind": kind, **more, "tensors": tensors},
    }
