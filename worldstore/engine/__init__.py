"""Transactions. `Engine` is the one writer, `Transaction` is what a reducer sees, and `WriteSet` is what it changes."""
