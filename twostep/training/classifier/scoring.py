"""Running a classifier over crops, scoring its answers, and calibrating them."""

from collections.abc import Callable, Sequence

import numpy as np

from twostep.base.boxes import Floats, Indices
from twostep.base.images import Pixels
from twostep.base.parallel import ordered_map
from twostep.base.probability import softmax
from twostep.training.classifier.folder import Crop

type Predict = Callable[[Pixels], Floats]

_BATCH = 32
_TEMPERATURES = np.geomspace(0.2, 5, 65)
_TINY = 1e-30


def predict_all(predict: Predict, crops: Sequence[Crop], size: tuple[int, int]) -> tuple[Floats, Indices]:
    """Each crop's probabilities, and its true label."""
    parts = (crops[start : start + _BATCH] for start in range(0, len(crops), _BATCH))
    batches = ordered_map(lambda part: np.stack([crop.read(size) for crop in part]), parts)
    return np.concatenate([predict(batch).copy() for batch in batches]), np.array(
        [one.label for one in crops]
    )


def class_means(values: np.ndarray, labels: Indices) -> dict[int, float]:
    return {int(label): float(values[labels == label].mean()) for label in np.unique(labels)}


def score_answers(probabilities: Floats, labels: Indices) -> dict[str, float]:
    """In the accuracy every class counts the same, however many crops it has."""
    accuracies = class_means(probabilities.argmax(axis=1) == labels, labels)
    loss = -np.log(probabilities[np.arange(len(labels)), labels] + _TINY).mean()
    return {"accuracy": float(np.mean([*accuracies.values()])), "loss": float(loss)}


def reheated(probabilities: Floats, temperature: float) -> Floats:
    """As if the logits had been divided by `temperature`."""
    return softmax(np.log(probabilities + _TINY) / temperature)


def fit_temperature(probabilities: Floats, labels: Indices) -> float:
    """The temperature under which the true labels are likeliest (Guo and others, 2017)."""
    doubt = 1 / (len(labels) + 2)  # so that a small split without a mistake does not ask for certainty

    def loss(temperature: float) -> float:
        logs = np.log(reheated(probabilities, temperature) + _TINY)
        return -((1 - doubt) * logs[np.arange(len(labels)), labels].mean() + doubt * logs.mean())

    return round(float(min(_TEMPERATURES, key=loss)), 3)
