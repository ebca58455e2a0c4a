"""The benchmark of regions on Ray. `benchmarks.workloads.regions` runs it in a network namespace."""
