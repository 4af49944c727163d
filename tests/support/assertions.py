"""Assertions that several test modules use."""

import time

from graphtextack.benchmark.conformance.oracle_equivalence import measure_oracle_error

POLL_INTERVAL_SECONDS = 0.01


def assert_oracle_is_exact(victim, graph, *, tolerance=1e-5, **options):
    """Assert that the oracle of `victim` on `graph` is within `tolerance` of a full forward pass.

    `options` are passed to `measure_oracle_error`.
    """
    assert measure_oracle_error(victim, graph, **options) <= tolerance


def wait_until(condition, timeout=120):
    """Poll `condition()` until it is true, and fail the test after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {timeout} seconds"
        time.sleep(POLL_INTERVAL_SECONDS)
