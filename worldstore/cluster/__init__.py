"""Regions on Ray, which is the extra `worldstore[cluster]`.

`handle.Cluster` reaches the actors of a running cluster. Importing this package does not import Ray.
"""
