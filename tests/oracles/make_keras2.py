"""Save small classifiers with Keras 2, in each of its formats, with its answers to some crops."""

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

SHAPE = (24, 32, 3)


def sequential():
    return keras.Sequential(
        [
            layers.Rescaling(1 / 255, input_shape=SHAPE),
            layers.RandomFlip("horizontal"),
            layers.RandomRotation(0.1),
            layers.RandomZoom(0.1),
            layers.Conv2D(6, 3, activation="swish", kernel_regularizer="l2"),
            layers.BatchNormalization(),
            layers.LeakyReLU(0.2),
            layers.SeparableConv2D(6, 3),
            layers.MaxPooling2D(),
            layers.SpatialDropout2D(0.1),
            layers.Flatten(),
            layers.Dense(3, activation="softmax"),
        ]
    )


class FixedDropout(layers.Dropout):
    """The name under which the `efficientnet` package for Keras saves its dropout."""


def base_network():
    inner = keras.Input(SHAPE)
    x = layers.Normalization(mean=[0.1, 0.2, 0.3], variance=[1.0, 2.0, 3.0])(inner)
    x = layers.Conv2D(4, 3, name="conv1/conv")(layers.ZeroPadding2D(((0, 1), (0, 1)))(x))
    x = layers.BatchNormalization(name="conv1/bn")(x)
    branch = layers.ReLU(6.0)(layers.DepthwiseConv2D(3, padding="same")(x) + 3.0) * (1 / 6)
    x = layers.Add()([x, FixedDropout(0.2, noise_shape=(None, 1, 1, 1))(layers.Multiply()([x, branch]))])
    return keras.Model(inner, x + branch)


def frozen():
    (base := base_network()).trainable = False
    augmentation = keras.Sequential([layers.RandomFlip(), layers.Rescaling(1 / 255)])
    head = [layers.GlobalMaxPooling2D(), layers.Dense(3, activation="softmax")]
    return keras.Sequential([keras.Input(SHAPE), augmentation, base, *head])


def transfer():
    """A base network inside another, with arithmetic on tensors, as the transfer-learning guides have it."""
    base = base_network()
    images = keras.Input(SHAPE)
    x = keras.applications.mobilenet_v2.preprocess_input(images)
    x = layers.GlobalAveragePooling2D()(base(x / tf.constant([0.5, 1.0, 2.0]), training=False))
    return keras.Model(images, layers.Dense(3, activation="softmax")(x))


keras.utils.set_random_seed(0)
crops = np.random.default_rng(0).integers(0, 256, (5, *SHAPE), np.uint8)
for build in (sequential, frozen, transfer):
    model, name = build(), build.__name__
    model.set_weights(
        [
            array + np.random.uniform(0, 0.3, array.shape) if array.ndim == 1 else array
            for array in model.get_weights()
        ]
    )
    model.compile("adam", "categorical_crossentropy")
    np.savez(f"{name}.npz", crops=crops, answers=model(crops.astype(np.float32), training=False))
    model.save(f"{name}.h5")
    model.save(f"{name}.keras")
    if build is sequential:
        model.save(name)
