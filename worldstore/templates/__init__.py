"""The worlds that `worldstore init` starts from. The folders here are files to copy, and are never imported."""

from worldstore.templates.copying import Template, create_world

__all__ = ["Template", "create_world"]
