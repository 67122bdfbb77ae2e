import numpy as np
import pytest
from twostep_traffic_light import TrafficLight

from twostep.testing import assert_classifier


def test_keeps_the_plugin_contract():
    assert_classifier(TrafficLight())


@pytest.mark.parametrize(
    ("colour", "label"),
    [
        ((255, 30, 40), "red light"),
        ((255, 180, 0), "amber light"),
        ((0, 230, 150), "green light"),
        ((90, 20, 20), "unlit"),
    ],
)
def test_names_the_lit_lamp(colour, label):
    crops = np.full((1, 48, 24, 3), 30, np.uint8)
    crops[0, 4:14, 7:17] = colour
    plugin = TrafficLight()
    assert plugin.labels[plugin.predict(crops).argmax()] == label
