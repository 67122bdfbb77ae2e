"""Feeding any number of crops to a model that takes a fixed number."""

from collections.abc import Callable

import numpy as np


def in_batches_of(size: int, run: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray) -> np.ndarray:
    """One row of outputs for each input. The last batch is padded, and the padding's answers dropped."""
    count = len(inputs)
    if padding := -count % size:
        inputs = np.concatenate([inputs, np.zeros((padding, *inputs.shape[1:]), inputs.dtype)])
    batches = inputs.reshape(-1, size, *inputs.shape[1:])
    return np.concatenate([np.array(run(batch)).reshape(size, -1) for batch in batches])[:count]
