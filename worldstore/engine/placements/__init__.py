"""Placed models, their playback, sockets and attachments. `calls.py` is `tx.models`.

All but `chains.py` is imported on first use, so a world without assets does not load it.
"""
