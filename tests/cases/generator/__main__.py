"""Make the synthetic cases, or those named: python -m tests.cases.generator [NAME ...]

Needs scikit-learn, skl2onnx, lightgbm, onnxmltools, torch, transformers, pandas, pyarrow and Pillow.
"""

import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import torch

from tests.cases.generator import answers, hub, metrics

TOPICS = {"metrics": metrics.MAKERS, "hub": hub.MAKERS, "answers": answers.MAKERS}

torch.set_num_threads(1)
for topic, makers in TOPICS.items():
    for maker in makers:
        if len(sys.argv) < 2 or maker.__name__ in sys.argv:
            (folder := Path(__file__).parents[1] / topic / maker.__name__).mkdir(parents=True, exist_ok=True)
            torch.manual_seed(0)
            maker(folder)
