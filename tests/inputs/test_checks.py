import numpy as np
import pytest

from statespace_gp.inputs import check_choice, check_count, check_level, check_positive


def test_a_percentage_is_told_its_fraction():
    with pytest.raises(ValueError, match=r"write 0\.95"):
        check_level(95)


@pytest.mark.parametrize("level", [0, 1, -0.5, np.nan, 100, "0.9", None, True])
def test_a_level_must_be_a_proper_fraction(level):
    with pytest.raises((ValueError, TypeError), match="level"):
        check_level(level)


@pytest.mark.parametrize("value", [0, -1, 2.5, "3", None, True, np.timedelta64(3, "D")])
def test_a_count_must_be_a_positive_integer(value):
    with pytest.raises((ValueError, TypeError), match="size must be a positive integer"):
        check_count(value, "size")


def test_numpy_scalars_are_accepted():
    assert check_count(np.int32(3), "size") == 3
    assert check_level(np.float32(0.5)) == 0.5


@pytest.mark.parametrize("value", [0, -1.0, np.inf, np.nan, "3", True, np.timedelta64(3, "D")])
def test_a_positive_number_is_finite_and_no_bool_or_duration(value):
    with pytest.raises((ValueError, TypeError), match="step must be"):
        check_positive(value, "step")


@pytest.mark.parametrize("value", [2, 1.0, True, "1", [1], None])
def test_a_choice_must_be_listed_and_not_merely_equal(value):
    with pytest.raises(ValueError, match="degree must be 1, 3 or 5"):
        check_choice(value, "degree", (1, 3, 5))
