"""Speed beside peers, in one run: `python -m benchmarks`.

Each file in `workloads/` is a row of the report, and `__main__.WORKLOADS` lists them.
"""
