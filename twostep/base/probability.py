"""From logits to probabilities."""

import numpy as np

from twostep.base.boxes import Floats


def sigmoid(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(logits, -80)))  # beyond 80 the exponential overflows float32


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
