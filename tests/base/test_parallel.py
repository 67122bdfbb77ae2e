import time

import pytest

from twostep.base.parallel import ordered_map


@pytest.mark.parametrize(("size", "most_ahead"), [(1, 8), (10**9, 2)])
def test_results_keep_their_order_and_few_are_in_flight(size, most_ahead):
    taken = []

    def items():
        for number in range(40):
            taken.append(number)
            yield number

    def work(number):
        time.sleep(0.01 * (number % 10 == 1))
        return number

    for place, number in enumerate(ordered_map(work, items(), 4, lambda _: size)):
        assert number == place and len(taken) - place <= most_ahead
    assert place == 39
