"""Makes `import schema.creatures` mean one world folder at a time.

A folder's modules stay in `sys.modules` after loading, so a test that imports a component gets the class that the
world uses. Loading another folder sets them aside, and they return if their folder is loaded again unchanged.
"""

import ast
import builtins
import sys
import threading
from collections.abc import Collection, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

PACKAGES = ("schema", "reducers", "migrations")
MAX_REMEMBERED_FOLDERS = 64
_ENGINE = __name__.partition(".")[0]

lock = threading.RLock()
_remembered: dict[Path, "FolderImports"] = {}


class FolderImports:
    """A finder for one folder. It answers first for `PACKAGES`, and last for the folder's other modules."""

    active: "FolderImports | None" = None

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: dict[Path, bytes] = {}
        self._roots = set(PACKAGES)
        self._set_aside: dict[str, ModuleType] = {}

    @classmethod
    def of(cls, folder: Path) -> "FolderImports":
        """The folder's imports, activated. They are new if any of its files has changed."""
        imports = _remembered.pop(folder, None)
        if imports is None or any(
            not path.exists() or path.read_bytes() != was for path, was in imports.sources.items()
        ):
            first_load = imports is None and (cls.active is None or cls.active.folder != folder)
            imports = cls(folder)
            if first_load:
                imports._adopt()
        _remembered[folder] = imports
        if len(_remembered) > MAX_REMEMBERED_FOLDERS:
            del _remembered[next(iter(_remembered))]
        imports.activate()
        return imports

    def activate(self) -> None:
        with lock:
            previous = FolderImports.active
            if previous is self:
                return
            if previous is not None:
                sys.meta_path.remove(previous)
            if previous is not None:
                previous._set_aside = _take(previous._roots)
            elif (home := _home()) and home != self.folder:
                # Imported the ordinary way, as by a test module, before any world was loaded.
                other = _remembered[home] = FolderImports(home)
                other._adopt()
                _take(other._roots)
            else:
                _take(PACKAGES)
            sys.modules.update(self._set_aside)
            sys.meta_path.insert(0, self)
            FolderImports.active = self

    def _adopt(self) -> None:
        """Take over the folder's modules that are imported already, with the neighbours that they import."""
        pending = list(PACKAGES) if _home() == self.folder else []
        for root in pending:
            self._roots.add(root)
            for name, module in _under([root]).items():
                self._set_aside[name] = module
                file = Path(getattr(module, "__file__", None) or "").resolve()
                if file.suffix == ".py" and file.exists():
                    self.sources[file] = file.read_bytes()
                    neighbours = _imported_roots(self.sources[file]) - {*pending, _ENGINE}
                    pending += [other for other in neighbours if _folder_of(sys.modules.get(other)) == self.folder]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        root = name.partition(".")[0]
        if root != name and root not in self._roots:
            return None
        spec = self._find_here(name)
        if spec is not None and root not in self._roots:
            others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
            if root == _ENGINE or any(other and not _in_a_world(other) for other in others):
                return None
            self._roots.add(root)
        return spec

    def _find_here(self, name: str) -> ModuleSpec | None:
        base = self.folder.joinpath(*name.split("."))
        for file in (base / "__init__.py", base.with_name(f"{base.name}.py")):
            if file.is_file():
                return spec_from_file_location(name, file, loader=_Loader(name, file, self))
        if not base.is_dir():
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(base)]
        return spec

    def import_hook(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        """An import inside a reducer finds its own world's code, whichever world was loaded last."""
        if level == 0 and name.partition(".")[0] not in self._roots and name in sys.modules:
            return builtins.__import__(name, globals, locals, fromlist, level)
        with lock:
            self.activate()
            return builtins.__import__(name, globals, locals, fromlist, level)


class _Loader(SourceFileLoader):
    """Compiles from source: cached bytecode is trusted by size and whole second, which a quick edit can match."""

    def __init__(self, name: str, file: Path, imports: FolderImports) -> None:
        super().__init__(name, str(file))
        self._imports = imports

    def get_code(self, fullname: str) -> CodeType:
        source = self._imports.sources[Path(self.path)] = Path(self.path).read_bytes()
        return compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._imports.import_hook}
        super().exec_module(module)


def _under(roots: Collection[str]) -> dict[str, ModuleType]:
    return {name: module for name, module in list(sys.modules.items()) if name.partition(".")[0] in roots}


def _take(roots: Collection[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in _under(roots)}


def _home() -> Path | None:
    """The folder that the imported world packages came from."""
    return next(filter(None, (_folder_of(sys.modules.get(name)) for name in PACKAGES)), None)


def _folder_of(module: ModuleType | None) -> Path | None:
    """Where a top-level module or package is."""
    places = [*getattr(module, "__path__", ()), getattr(module, "__file__", None)]
    return Path(places[0]).resolve().parent if places[0] else None


def _in_a_world(spec: ModuleSpec) -> bool:
    """Such a module is found only because its world folder is on the path, and is no library."""
    places = spec.submodule_search_locations or [spec.origin or ""]
    return all((Path(place).parent / "reducers").is_dir() for place in places if place) and any(places)


def _imported_roots(source: bytes) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # It has been edited since, and loading will say so.
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names}
