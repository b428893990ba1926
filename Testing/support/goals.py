"""Goals that are not met yet."""

import pytest


def expected_to_fail(reason):
    return pytest.mark.xfail(strict=True, raises=AssertionError, reason=reason)


def unmet(goal, floor, reason):
    """Two values for a test's limit: the goal, which is expected to fail, and the floor that holds today."""
    return [pytest.param(goal, marks=expected_to_fail(reason)), floor]
