"""One module for each row of the report. Each has a `WORKLOAD`."""
