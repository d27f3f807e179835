"""Build the corpus. tests/corpus/README.md says how."""

import importlib
import os
import sys
import warnings

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", KERAS_BACKEND="torch", ORT_DISABLE_TELEMETRY="1")

import torch
from generator.data import SEED
from generator.writing import BUILDERS

MODULES = ["scikit_learn", "boosters", "torch_spellings", "torch_tables", "torch_images", "keras_images"]

warnings.simplefilter("ignore")
torch.set_num_threads(1)
for module in sys.argv[1:] or MODULES:
    importlib.import_module(f"generator.{module}")
for build in BUILDERS:
    torch.manual_seed(SEED)
    build()
