import pytest

from nightscore.models.classics.schedules import build_learning_rate


def test_cyclical_rate_has_period_of_two_epochs():
    schedule = build_learning_rate("cyclical", 1.0, epochs=4, steps_per_epoch=10)
    rates = [float(schedule(step)) for step in (0, 5, 10, 15, 20, 30)]
    assert rates == pytest.approx([0.1, 1.55, 3, 1.55, 0.1, 3], abs=1e-6)
