import time

from graphtextack.benchmark.runtime.profiling import measure_resources, pause_timer


def test_pause_timer_excludes_time_from_every_enclosing_measurement(monkeypatch):
    current_time = 0.0
    monkeypatch.setattr(time, "perf_counter", lambda: current_time)
    with measure_resources() as outer_usage:
        current_time += 1
        with measure_resources() as inner_usage:
            current_time += 2
            with pause_timer(), pause_timer():
                current_time += 40
    assert outer_usage.seconds == 3
    assert inner_usage.seconds == 2


def test_measure_resources_after_freed_allocation_reports_full_memory():
    retained_buffers = []
    for _ in range(2):
        with measure_resources() as usage:
            buffers = [b"x" * (50_000 + index) for index in range(1000)]
        assert 45e6 < usage.peak_bytes - usage.initial_bytes < 70e6
        # A live allocation at the top of the heap prevents `free` from returning the pages below it.
        retained_buffers.append(b"y" * 50_000)
        del buffers
