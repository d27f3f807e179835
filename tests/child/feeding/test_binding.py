import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from tests.support.samples import sign_of, table
from tests.support.scoring import codes, csv, graph, node, npz, refused, score

RANDOM = np.random.default_rng(0)


def linear(shape, dtype="f4"):
    """A model over rows of this shape, and the same function in numpy."""
    weights = np.random.default_rng(1).normal(size=(int(np.prod(shape)), 5)).astype("f4")
    nodes = [node("Cast", ["x"], ["c"], to=1), node("Flatten", ["c"], ["f"]), node("MatMul", ["f", "w"], ["y"])]
    model = graph(nodes, {"x": (dtype, ["N", *shape])}, {"y": ("f4", ["N", 5])}, {"w": weights})
    return model, lambda rows: (rows.reshape(len(rows), -1) @ weights).argmax(axis=1)


def difference(first, second):
    inputs = {name: ("f4", ["N", 1]) for name in (first, second)}
    return graph([node("Sub", [first, second], ["y"])], inputs, {"y": ("f4", ["N", 1])})


def class_folders(images, labels):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for number, (image, label) in enumerate(zip(images, labels, strict=True)):
            with archive.open(f"{label}/{number}.png", "w") as member:
                Image.fromarray(image).save(member, "PNG")
    return content.getvalue()


@pytest.mark.parametrize(
    ("wanted", "as_saved"),
    [
        ((3, 4, 6), lambda x: x),
        ((3, 4, 6), lambda x: x.transpose(0, 2, 3, 1)),
        ((4, 6, 3), lambda x: x.transpose(0, 3, 1, 2)),
        ((3, 4, 6), lambda x: x.reshape(len(x), -1)),
        ((1, 4, 6), lambda x: x[:, 0]),
        ((1, 4, 6), lambda x: x.transpose(0, 2, 3, 1)),
        ((4, 6), lambda x: x[..., None]),
        ((24,), lambda x: x.reshape(-1, 4, 6)),
        ((3, 8), lambda x: x.transpose(0, 2, 1)),
    ],
)
def test_an_array_is_fitted_to_the_input(wanted, as_saved):
    model, predict = linear(wanted)
    x = RANDOM.normal(size=(50, *wanted)).astype("f4")
    assert score(model, npz(x=as_saved(x), y=predict(x))).holdout.correct == 50


@pytest.mark.parametrize("saved", [(2, 6, 6), (3, 6, 4), (12, 6)])
def test_equal_sizes_are_no_reason_to_reshape(saved):
    words = refused("input_mismatch", linear((3, 4, 6))[0], npz(x=np.ones((5, *saved)), y=np.arange(5)))
    assert "[3, 4, 6]" in words


def test_a_graph_without_a_batch_axis_takes_one_row_at_a_time():
    weights, x = RANDOM.normal(size=(4, 3)).astype("f4"), RANDOM.normal(size=(20, 4)).astype("f4")
    model = graph([node("MatMul", ["x", "w"], ["y"])], {"x": ("f4", [4])}, {"y": ("f4", [3])}, {"w": weights})
    assert score(model, npz(x=x, y=(x @ weights).argmax(axis=1))).holdout.correct == 20


@pytest.mark.parametrize(("batch", "rows_out"), [("batch", None), ("n", "n")])
def test_a_sequence_first_input(batch, rows_out):
    total = node("ReduceSum", ["x", "first"], ["y"], keepdims=0)
    model = graph([total], {"x": ("f4", [7, batch, 3])}, {"y": ("f4", [rows_out, 3])}, {"first": [0]})
    x = RANDOM.normal(size=(20, 7, 3)).astype("f4")
    assert score(model, npz(x=x, y=x.sum(axis=1).argmax(axis=1))).holdout.correct == 20


@pytest.mark.parametrize("shape", [[5, "n", 2], [5, 4, 2], ["steps", 1, 2], ["steps", "n", 2]])
def test_a_recurrent_layer_shows_that_its_input_is_sequence_first(shape):
    w, r, x = (RANDOM.normal(size=size).astype("f4") for size in ((1, 3, 2), (1, 3, 3), (21, 5, 2)))
    nodes = [node("RNN", ["x", "w", "r"], ["", "last"], hidden_size=3), node("Squeeze", ["last", "first"], ["y"])]
    model = graph(nodes, {"x": ("f4", shape)}, {"y": ("f4", None)}, {"w": w, "r": r, "first": [0]})
    state = np.zeros((21, 3))
    for step in range(5):
        state = np.tanh(x[:, step] @ w[0].T + state @ r[0].T)
    assert score(model, npz(x=x, y=state.argmax(axis=1))).holdout.correct == 21


@pytest.mark.parametrize(
    ("model_input", "column"),
    [("mass", "mass"), ("body_mass__g_", "body mass (g)"), ("_1st", "1st"), ("mass:0", "Mass"), ("gr__e", "größe")],
)
def test_several_inputs_bind_by_name(model_input, column):
    holdout = csv(other=[1, 5], **{column: [2, 3]}, label=[1, 0])
    assert score(difference(model_input, "other"), holdout).holdout.correct == 2


def test_several_inputs_never_bind_by_position():
    assert "'b'" in refused("input_mismatch", difference("a", "b"), csv(a=[1], c=[2], label=[1]))


def test_a_column_too_many_for_a_single_input_is_refused_and_named():
    holdout = csv(id=[7], a=[2], b=[1], label=[1])
    words = refused("input_mismatch", sign_of(0), holdout)
    assert ("'id'" in words, "ignore" in words) == (True, True)
    assert score(sign_of(0), holdout, ignore="id").interpretation.unused_columns == ["id"]


def test_named_inputs_leave_other_columns_unused_and_say_so():
    holdout = csv(id=[7], a=[2], b=[1], label=[1])
    told = score(difference("a", "b"), holdout).interpretation
    assert (told.unused_columns, any("'id'" in note for note in told.notes)) == (["id"], True)
    assert "'id'" in refused("input_mismatch", difference("a", "b"), holdout, features=["id", "a", "b"])


def test_a_single_input_takes_the_column_of_its_name_only_if_it_cannot_take_them_all():
    model, predict = linear((3,))
    x = RANDOM.normal(size=(20, 3)).astype("f4")
    assert score(model, npz(other=x[:, :2], x=x, y=predict(x))).holdout.correct == 20
    assert score(sign_of(0), csv(w=[1], x=[-1], label=[1])).interpretation.inputs[0].columns == ["w", "x"]


def test_without_a_header_several_inputs_take_the_columns_in_the_graphs_order():
    model, options = difference("b", "a"), {"header": False, "label": "3"}
    assert score(model, b"5,1,1\n1,5,0\n", **options).holdout.correct == 2
    assert "features" in refused("input_mismatch", model, b"5,1,1,9\n1,5,0,9\n", **options)


def test_a_slice_column_is_a_feature_only_if_the_width_needs_it():
    with_site = score(sign_of(0), table(10, site=lambda row: row % 3), slice_by="site")
    needed = score(sign_of(0), table(10), slice_by="a")
    assert [report.interpretation.inputs[0].columns for report in (with_site, needed)] == [["a", "b"]] * 2


def test_which_of_two_slice_columns_is_the_feature_is_not_guessed():
    holdout = table(10, site=lambda row: row % 3)
    assert "features" in refused("input_mismatch", sign_of(0), holdout, slice_by=["b", "site"])


@pytest.mark.parametrize("names", [("b", "a"), ("B", "A")])
def test_the_training_set_is_read_in_the_holdouts_column_order(names):
    train = csv(**{names[0]: [-1, 1], "label": [1, 0], names[1]: [1, -1]})
    doubtful, settled = (score(sign_of(0), table(10), train=train, **more) for more in ({}, {"features": ["a", "b"]}))
    assert (doubtful.train.correct, "column_order_differs" in codes(doubtful)) == (2, True)
    assert (settled.train.correct, "column_order_differs" in codes(settled)) == (2, False)


def test_a_training_set_with_a_renamed_column_is_refused_only_if_others_have_moved():
    assert score(sign_of(0), table(10), train=csv(a=[1, -1], new=[0, 0], label=[1, 0])).train.correct == 2
    assert "'a'" in refused("input_mismatch", sign_of(0), table(10), train=csv(new=[0], a=[1], label=[1]))


def test_a_training_column_without_any_value_earns_a_finding():
    assert "empty_feature" in codes(score(sign_of(0), table(10), train=csv(a=[1, -1], b=["", ""], label=[1, 0])))


def test_a_missing_value_that_quantisation_turns_into_a_number_earns_a_finding():
    nodes = [node("QuantizeLinear", ["x", "scale"], ["q"]), node("DequantizeLinear", ["q", "scale"], ["y"])]
    model = graph(nodes, {"x": ("f4", ["N", 2])}, {"y": ("f4", ["N", 2])}, {"scale": np.float32(0.1)})
    reports = [score(model, csv(a=[1, 0], b=[b, 1], label=[0, 1])) for b in (0, "")]
    assert ["nan_input_hidden" in codes(report) for report in reports] == [False, True]


@pytest.mark.parametrize(("shape", "axes"), [((3, 4, 6), (0, 3, 1, 2)), ((4, 6, 3), (0, 1, 2, 3))])
def test_image_files_are_scaled_by_channel_in_either_layout(shape, axes):
    model, predict = linear(shape)
    images, mean, std = RANDOM.integers(0, 256, (60, 4, 6, 3), dtype="u1"), [0.2, 0.5, 0.8], [0.1, 0.3, 0.9]
    holdout = class_folders(images, predict(((images / 255 - mean) / std).transpose(axes)))
    assert score(model, holdout, divide_by=255, mean=mean, std=std).holdout.correct == 60


def test_an_integer_input_takes_raw_pixels_and_no_scaling():
    model, predict = linear((4, 6, 3), "u1")
    images = RANDOM.integers(0, 256, (30, 4, 6, 3), dtype="u1")
    holdout = class_folders(images, predict(images))
    assert score(model, holdout).holdout.correct == 30
    assert "divide_by" in refused("invalid_request", model, holdout, divide_by=255)


def test_images_of_the_wrong_size_name_the_options():
    holdout = class_folders(np.zeros((2, 6, 4, 3), "u1"), [0, 1])
    assert "resize" in refused("input_mismatch", linear((3, 4, 6))[0], holdout, divide_by=1)


def test_named_class_folders_are_sorted_only_if_each_output_has_one():
    model, predict = linear((1, 4, 6))
    images, names = RANDOM.integers(0, 256, (80, 4, 6), dtype="u1"), np.array(["ant", "bee", "cat", "dog", "eel"])
    labels = names[predict(images - 128.0)]
    assert score(model, class_folders(images, labels), divide_by=1, mean=128).holdout.correct == 80
    beside_arrays = npz(x=images, y=predict(images - 128.0))
    assert score(model, beside_arrays, train=class_folders(images, labels), divide_by=1, mean=128).train.correct == 80
    lacking = class_folders(images[labels != "bee"], labels[labels != "bee"])
    assert "classes" in refused("class_mismatch", model, lacking, divide_by=1, mean=128)


def test_arrays_are_scaled_only_on_request():
    model, predict = linear((3, 4, 6))
    x = RANDOM.integers(0, 256, (50, 3, 4, 6), dtype="u1")
    assert score(model, npz(x=x, y=predict(x))).holdout.correct == 50
    assert score(model, npz(x=x, y=predict(x / 255 - 0.5)), divide_by=255, mean=0.5).holdout.correct == 50


def test_a_feature_without_any_value_earns_a_finding():
    first_only = graph(
        [node("Gather", ["x", "a"], ["y"], axis=1)], {"x": ("f4", ["N", 2])}, {"y": ("f4", ["N"])}, {"a": 0}
    )
    reports = [score(first_only, csv(a=[-2, 2], b=cells, label=[0, 1])) for cells in (["", ""], ["", 3])]
    assert ["empty_feature" in codes(report) for report in reports] == [True, False]
