"""The Parquet archive, and reading it together with the log. Nothing here needs the world's code or its lock.

A `Transcriber` turns the log into `Chapter`s, `Archive` stores those, and `Timeline` reads across both.
"""
