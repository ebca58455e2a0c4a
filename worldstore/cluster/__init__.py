"""Regions on Ray, which is the extra `worldstore[cluster]`.

`control` has `up`, `status`, `down` and `connect`, and imports Ray only when it reaches one. `handle.Cluster` is the
way to the actors of a running cluster.
"""
