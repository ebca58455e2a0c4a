"""The `worldstore` command. It reads arguments, asks a world or its server, and prints the reply."""

from worldstore.cli.commands import main

__all__ = ["main"]
