"""A case from Keras."""

import keras
import numpy as np
from generator.data import SEED, mnist
from generator.networks import strip_traces
from generator.writing import builder, finish, new_case, run
from keras import layers


@builder
def keras_cnn():
    keras.utils.set_random_seed(SEED)
    train, test, y_train, y = mnist()
    model = keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            layers.Rescaling(1 / 255),
            layers.Conv2D(8, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(16, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dropout(0.2),
            layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")
    model.fit(train[..., None].astype(np.float32), y_train, batch_size=64, epochs=3, verbose=0)
    x, path = test[..., None].astype(np.float32), new_case("keras_cnn_nhwc")
    model.export(str(path), format="onnx", verbose=False)
    strip_traces(path)
    tensors = {weight.path: "x".join(map(str, weight.shape)) for weight in model.trainable_weights}
    finish(
        path,
        "Channels-last Keras CNN; uint8 images without a channel axis, and one-hot labels.",
        data_source="mnist",
        exporter=f"keras {keras.__version__} model.export, torch backend",
        truth=y,
        files={"holdout.npz": {"x_test": test, "y_test": np.eye(10, dtype=np.float32)[y]}},
        source=model.predict(x, verbose=0).argmax(1),
        runtime=run(path, x).argmax(1),
        facts={
            "parameters": model.count_params(),
            "architecture": {"kind": "cnn", "input": [28, 28, 1], "tensors": tensors},
        },
    )
