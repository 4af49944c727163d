"""Speed benchmarks. Both sides of each ratio are measured in the same invocation."""
