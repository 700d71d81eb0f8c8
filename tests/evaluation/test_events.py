import pytest

from fourdet.evaluation.events import EventTally
from fourdet.spec.segment import Segment


def segment(label, start, end, score=1.0):
    return Segment(start, end, label=label, score=score)


@pytest.fixture
def tally():
    tally = EventTally()
    actions = [segment(0, 1, 2), segment(1, 4, 5), segment(0, 7, 8), segment(1, 10, 11)]
    events = [
        segment(0, 1.0, 1.3, 0.6),  # A double, since the next is surer.
        segment(0, 1.5, 2.0, 0.9),
        segment(0, 4.0, 5.0, 0.3),  # The wrong label.
        segment(0, 5.5, 6.5, 0.2),  # Between two actions.
        segment(1, 7.0, 10.2, 0.5),  # Two merged, of which it names the second.
    ]
    tally.add(events, actions, 0, given_at=[2.1, 2.5, 5.8, 7.3, None])
    tally.add([segment(1, 0, 1, score) for score in (0.1, 0.4, 0.7)], [], 1800)
    return tally


def test_each_event_has_one_outcome(tally):
    assert tally.at(0) == {
        **{'min_score': 0, 'actions': 4, 'found': 2, 'wrong_labels': 1, 'doubles': 1},
        **{'unmatched': 1, 'false_alarms': 3, 'hours': 0.5, 'false_alarms_per_hour': 6},
        'most_per_hour': pytest.approx(7.754 / 0.5, abs=0.01),  # From a table of Poisson limits.
        'median_delay': 0.5,
    }
    strict = tally.at(0.8)
    assert (strict['found'], strict['doubles'], strict['false_alarms']) == (1, 0, 0)
    assert strict['most_per_hour'] == pytest.approx(2.996 / 0.5, abs=0.01)


@pytest.mark.parametrize(('rate', 'threshold'), [(100, 0.45), (9.5, 0.45), (9.4, 0.8), (6, 0.8)])
def test_the_threshold_finds_most_within_the_rate(tally, rate, threshold):
    assert tally.threshold_for(rate) == pytest.approx(threshold)


def test_an_event_that_ends_where_an_action_starts_does_not_find_it():
    tally = EventTally()
    tally.add([segment(0, 0, 0.3)], [segment(0, 0.7 - 0.4, 1)], 0)
    assert (tally.at(0)['found'], tally.at(0)['unmatched']) == (0, 1)


def test_an_event_in_measured_idle_time_is_a_false_alarm():
    tally = EventTally()
    tally.add([segment(0, 1, 2), segment(0, 5, 6)], [segment(0, 1, 2)], 900)
    row = tally.at(0)
    assert (row['found'], row['unmatched'], row['false_alarms_per_hour']) == (1, 0, 4)


def test_half_an_hour_cannot_show_a_low_rate(tally):
    assert tally.at(0.8)['false_alarms'] == 0 and tally.threshold_for(5.9) is None


def test_no_threshold_removes_a_certain_false_alarm(tally):
    tally.add([segment(0, 0, 1, 1.0)], [], 1)
    assert tally.threshold_for(7) is None


def test_the_curve_has_every_score(tally):
    assert [row['found'] for row in tally.curve()] == [2, 2, 2, 2, 2, 2, 1, 1, 1]
    assert [row['min_score'] for row in EventTally().curve()] == [0]
