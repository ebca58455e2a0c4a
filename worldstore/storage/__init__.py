"""What makes a world durable: the commit log, checkpoints, and recovery from the two.

All file access goes through `files.Files`. `DataFolder` is the entry point, and `State` is what it recovers.
"""
