"""Subscriptions: views of the world that are kept up from the stream of commits. Nothing here knows of sockets.

A request compiles to a `View`, which equal requests share. Its `Watch`es sit in each table's `Router`, so that a commit
finds the views that it may affect. The `Hub` then puts what changed into each `Subscriber`'s outbox.
"""
