import numpy as np
import pytest

from crowdsweep import InputError
from tests.support.studies import grid_of


def test_the_default_grid_is_stepped_in_decimal():
    grid = grid_of({})
    assert len(grid) == 847
    assert grid.axes["shape_weight"] == (0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9)
    assert list(grid) == [grid[position] for position in range(847)]
    assert [grid.position(combination) for combination in grid] == list(range(847))


@pytest.mark.parametrize(
    ("given", "values"),
    [
        (4, (4,)),
        ("8, 2.5,8", (2.5, 8)),
        ("4:9:2", (4, 6, 8)),
        ("1:3,10", (1, 2, 3, 10)),
        (np.array([0.1, 2]), (0.1, 2)),
        (range(1, 3), (1, 2)),
    ],
)
def test_forms_of_an_axis(given, values):
    assert grid_of({"epsilon": given}).axes["epsilon"] == values


@pytest.mark.parametrize("given", ["", "1,,2", "1:2:3:4", "nan", "inf", "1:2:0", "1:2:1e-300", "1e999999", [], "-1"])
def test_a_bad_axis_is_named(given):
    with pytest.raises(InputError, match="--epsilon"):
        grid_of({"epsilon": given})


def test_min_volunteers_1_is_the_same_as_none():
    plain, wider = grid_of({}), grid_of({"min_volunteers": "1,2"})
    assert list(wider.axes) == ["min_samples", "epsilon", "shape_weight", "min_volunteers"]
    assert (wider.position(plain[3]), plain.position(wider[6]), plain.position(wider[7])) == (6, 3, None)


def test_a_row_with_an_unknown_axis_has_no_position():
    grid = grid_of({})
    assert (grid.position(grid[3] | {"min_share": 0}), grid.position(grid[3] | {"gap": 1})) == (3, None)
