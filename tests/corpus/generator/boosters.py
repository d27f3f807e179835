"""Cases from XGBoost, LightGBM and CatBoost."""

from importlib.metadata import version

import numpy as np
import onnxmltools
from catboost import CatBoostClassifier
from generator.data import SEED, credit, diamonds, hpc
from generator.facts import tree_facts
from generator.writing import builder, finish_table, new_case, run, save_sorted
from lightgbm import LGBMClassifier
from onnxmltools.convert.common.data_types import FloatTensorType as BoosterInput
from xgboost import XGBClassifier


def booster_input(table):
    return [("input", BoosterInput([None, table.x().shape[1]]))]


@builder
def xgboost_model():
    table, classes = credit(), np.array(["good", "bad"])
    model = XGBClassifier(n_estimators=40, max_depth=4, n_jobs=1, random_state=SEED)
    model.fit(table.x("train"), table.y("train") == "bad")
    path = new_case("xgboost_binary")
    save_sorted(onnxmltools.convert_xgboost(model, "xgboost", booster_input(table)), path)
    finish_table(
        path,
        "Emits 0/1 for named labels, in an order that is not alphabetical; missing values.",
        table,
        ".csv",
        {"classes": classes.tolist()},
        exporter=f"onnxmltools {version('onnxmltools')}, xgboost {version('xgboost')}",
        facts=tree_facts([tree.count("leaf=") for tree in model.get_booster().get_dump()]),
        source=classes[model.predict(table.x())],
        runtime=classes[run(path, table.x(dtype=np.float32))],
    )


@builder
def lightgbm_model():
    table = diamonds()
    model = LGBMClassifier(n_estimators=30, n_jobs=1, random_state=SEED, verbose=-1)
    model.fit(table.x("train"), table.y("train"))
    path = new_case("lightgbm_multiclass")
    save_sorted(onnxmltools.convert_lightgbm(model, "lightgbm", booster_input(table)), path)
    finish_table(
        path,
        "Five named classes, 20,000 rows; the label is the second column.",
        table,
        ".parquet",
        exporter=f"onnxmltools {version('onnxmltools')}, lightgbm {version('lightgbm')}",
        facts=tree_facts([tree["num_leaves"] for tree in model.booster_.dump_model()["tree_info"]]),
        source=model.predict(table.x()),
        runtime=run(path, table.x(dtype=np.float32)),
    )


@builder
def catboost_model():
    table = hpc()
    model = CatBoostClassifier(
        iterations=50,
        depth=4,
        learning_rate=0.3,
        thread_count=1,
        random_seed=SEED,
        verbose=False,
        allow_writing_files=False,
    ).fit(table.x("train"), table.y("train"))
    path = new_case("catboost_multiclass")
    model.save_model(str(path), format="onnx")
    leaves = model.get_tree_leaf_counts()
    finish_table(
        path,
        "Oblivious trees: one test per level, which the export repeats across the level.",
        table,
        ".csv",
        exporter=f"catboost {version('catboost')} save_model",
        facts=tree_facts(leaves, oblivious_tests=int(np.log2(leaves).sum())),
        source=model.predict(table.x()).ravel(),
        runtime=run(path, table.x(dtype=np.float32)).ravel(),
    )
