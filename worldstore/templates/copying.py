"""Copies a template into a new world folder."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path

from worldstore.errors import UsageError

BUNDLED_WORLD = ("schema", "reducers", "migrations", "static_data", "world.toml")
"""At the root of a checkout. pyproject.toml copies them into `realm/` in a wheel."""

_HERE = Path(__file__).parent


class Template(StrEnum):
    minimal = "minimal"
    realm = "realm"


def create_world(folder: Path, template: Template) -> list[str]:
    """Fill a new or empty folder, and give the names of the files. Any other folder is left as it is."""
    if folder.exists() and not folder.is_dir():
        raise UsageError("not_a_folder", f"{folder} is a file.", "Name a new or empty folder.")
    if folder.exists() and any(folder.iterdir()):
        raise UsageError("folder_not_empty", f"{folder} is not empty.", "Name a new or empty folder.")
    files = dict(sorted(_template_files(template)))
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        # Only the bytes: an installed package may be read-only, and the copy is there to be edited.
        (folder / name).write_bytes(source.read_bytes())
    return list(files)


def _template_files(template: Template) -> Iterator[tuple[str, Path]]:
    yield from _files_in(_HERE / "common", ".")
    yield from _files_in(_HERE / template, ".")
    if template is Template.realm and not (_HERE / template / "world.toml").exists():
        for part in BUNDLED_WORLD:
            yield from _files_in(_HERE.parent.parent, part)


def _files_in(root: Path, part: str) -> Iterator[tuple[str, Path]]:
    for file in (root / part, *(root / part).rglob("*")):
        name = file.relative_to(root)
        if file.is_file() and not {"__pycache__", ".pytest_cache"}.intersection(name.parts):
            yield name.as_posix(), file
