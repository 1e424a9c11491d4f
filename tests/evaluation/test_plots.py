from hypothesis import given
from hypothesis import strategies as st

from lil_tf.evaluation.plots import line_plot


def test_a_point_lies_where_its_ticks_cross():
    plot = line_plot("", "", {0: {1: 60.0, 5: 20.0}})
    assert plot.lines[0] == [
        (plot.x_ticks[1], plot.y_ticks[60]),
        (plot.x_ticks[5], plot.y_ticks[20]),
    ]
    assert plot.y_ticks[60] < plot.y_ticks[20]


@given(st.dictionaries(st.integers(0, 10_000), st.floats(0, 100)))
def test_any_curve_fits_between_a_few_ticks(curve):
    plot = line_plot("", "", {0: curve})
    for axis, ticks in enumerate([plot.x_ticks.values(), plot.y_ticks.values()]):
        assert 2 <= len(ticks) <= 8
        assert all(min(ticks) <= point[axis] <= max(ticks) for point in plot.lines[0])
