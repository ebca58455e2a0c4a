"""Builds the `Module` of a world folder."""

import dataclasses
import hashlib
import importlib
import os
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

from worldstore.declare import world_imports
from worldstore.declare.config import Config, read_config
from worldstore.declare.module import Module
from worldstore.errors import Diagnostic, InvalidWorld

CODE_FOLDERS = ("schema", "reducers")


def load_folder(folder: str | os.PathLike[str]) -> Module:
    """Import every module under `schema/` and `reducers/`. Raises `InvalidWorld`, with paths relative to the folder."""
    root = Path(folder).resolve()
    missing = [f"{name}/" for name in CODE_FOLDERS if not (root / name).is_dir()]
    if missing:
        message = f"{root} is not a world folder: it has no {' or '.join(missing)}."
        raise InvalidWorld([Diagnostic(code="not_a_world", message=message, repair="`worldstore init DIR` makes one.")])
    problems: list[Diagnostic] = []
    try:
        config = read_config(root / "world.toml", root.name[:100] or "world")
    except InvalidWorld as error:
        problems += error.diagnostics
        config = Config()
    with world_imports.lock:
        imports = world_imports.FolderImports.of(root)
        try:
            modules = _import_all(root, problems)
        except OSError as error:
            raise InvalidWorld([Diagnostic(code="import_failed", message=f"{error}.")]) from error
        try:
            migrations = root / "migrations" if (root / "migrations").is_dir() else None
            module = Module(modules, static_data=root / "static_data", migrations=migrations, **config.model_dump())
        except InvalidWorld as error:
            problems += error.diagnostics
    if problems:
        raise InvalidWorld(relative_to(root, problems))
    module.folder = root
    module.migrations = [dataclasses.replace(file, import_hook=imports.import_hook) for file in module.migrations]
    digests = sorted(hashlib.sha256(source).digest() for source in imports.sources.values())
    module.code_hash = hashlib.sha256(b"".join(digests)).digest()[:8]
    return module


def relative_to(root: Path, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """The distinct diagnostics, with files inside `root` named from there."""
    return [
        dataclasses.replace(found, file=Path(found.file).relative_to(root).as_posix())
        if found.file and Path(found.file).is_relative_to(root)
        else found
        for found in dict.fromkeys(diagnostics)
    ]


def _import_all(root: Path, problems: list[Diagnostic]) -> list[ModuleType]:
    modules = []
    for file in (file for name in CODE_FOLDERS for file in _python_files(root / name)):
        parts = file.relative_to(root).with_suffix("").parts
        if any("." in part for part in parts):
            message = "A module's name cannot contain a dot."
            problems.append(Diagnostic(code="import_failed", file=str(file), message=message, repair="Rename it."))
            continue
        try:
            modules.append(importlib.import_module(".".join(parts).removesuffix(".__init__")))
        except (Exception, SystemExit) as error:
            problems += diagnose_exception(error, "import_failed", root, file)
    return modules


def _python_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, since a mod is often one. A name that starts with a dot is an editor's own."""
    if folder.resolve() not in above:
        for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
            if path.is_dir():
                yield from _python_files(path, (*above, folder.resolve()))
            elif path.suffix == ".py":
                yield path


def diagnose_exception(error: BaseException, code: str, root: Path | None, fallback: Path) -> list[Diagnostic]:
    """Places an exception at the last line of the world's own code that it passed through."""
    if isinstance(error, SyntaxError):
        file = error.filename or str(fallback)
        return [
            Diagnostic(code="syntax_error", file=file, line=error.lineno, column=error.offset, message=f"{error.msg}.")
        ]
    own = [*(root / name for name in CODE_FOLDERS), *world_imports.loaded_files()] if root else [fallback]
    frames = traceback.extract_tb(error.__traceback__)
    places = [(frame.filename, frame.lineno) for frame in frames if any(map(Path(frame.filename).is_relative_to, own))]
    file, line = places[-1] if places else (str(fallback), None)
    if isinstance(error, InvalidWorld):
        return [
            found if found.file else dataclasses.replace(found, file=file, line=line) for found in error.diagnostics
        ]
    return [Diagnostic(code=code, file=file, line=line, message=f"{type(error).__name__}: {str(error).rstrip('.')}.")]
