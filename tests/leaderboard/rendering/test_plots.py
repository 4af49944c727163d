from graphtextack.leaderboard.analysis.aggregation import aggregate_records
from graphtextack.leaderboard.rendering.plots import render_plots
from record_factory import create_records


def render_seconds_plot(records):
    (plot,) = (plot for plot in render_plots(aggregate_records(records)) if plot.kind == "seconds")
    return plot


def test_seconds_plot_omits_different_cpu_generation():
    records = create_records("a", [70, 71]) + create_records("b", [70, 71])
    plot = render_seconds_plot(records + create_records("newer", [70, 71], instructions="AVX512"))
    assert ">a<" in plot.svg
    assert ">newer<" not in plot.svg


def test_seconds_plot_with_exclusive_runs_omits_concurrent_ones():
    records = create_records("mixed", [70]) + create_records("mixed", [71], first_seed=1, jobs=4)
    plot = render_seconds_plot(records + create_records("concurrent", [70, 71], jobs=4))
    assert ">mixed<" in plot.svg
    assert ">concurrent<" not in plot.svg
    assert "with concurrent jobs" not in plot.title


def test_seconds_plot_with_only_concurrent_runs_states_concurrency_in_title():
    assert "with concurrent jobs" in render_seconds_plot(create_records("a", [70, 71], jobs=4)).title
