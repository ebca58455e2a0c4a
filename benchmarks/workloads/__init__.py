"""Each module has a list `WORKLOADS`, of rows of the report."""
