"""RON, Rusty Object Notation: `read` and `parse` give a tree whose nodes know their places, and `write` gives text."""

from worldstore.ron.nodes import Char, List, Map, Name, Node, Scalar, Struct, Tuple
from worldstore.ron.parser import parse, read
from worldstore.ron.source import RonError, Source
from worldstore.ron.writer import write

__all__ = [
    "Char",
    "List",
    "Map",
    "Name",
    "Node",
    "RonError",
    "Scalar",
    "Source",
    "Struct",
    "Tuple",
    "parse",
    "read",
    "write",
]
