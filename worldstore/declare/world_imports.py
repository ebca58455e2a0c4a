"""Makes `import schema.creatures` mean one world folder at a time.

A folder's modules stay in `sys.modules` after loading, so a test that imports a component gets the class that the
world uses. Loading another folder sets them aside, and they return if their folder is loaded again unchanged.
"""

import builtins
import sys
import threading
from collections.abc import Container, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

PACKAGES = ("schema", "reducers", "migrations")

lock = threading.RLock()
_remembered: dict[Path, "FolderImports"] = {}


class FolderImports:
    """A finder for one folder. It answers first for `PACKAGES`, and last for the folder's other modules."""

    active: "FolderImports | None" = None

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: dict[Path, bytes] = {}
        self._roots = set(PACKAGES)
        self._shared = {__name__.partition(".")[0]}
        """Top-level modules that are known to be no world's own."""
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
        for gone in [known for known in _remembered if not known.exists()]:
            del _remembered[gone]
        imports.activate()
        return imports

    def activate(self) -> None:
        with lock:
            previous = FolderImports.active
            if previous is self:
                return
            if previous in sys.meta_path:
                sys.meta_path.remove(previous)
            present = _take_modules(previous._roots if previous else PACKAGES)
            if previous is not None:
                previous._set_aside = present
            elif (home := _home(present)) and home != self.folder:
                # Imported the ordinary way, as by a test module, before any world was loaded.
                _remembered[home] = FolderImports(home)
                _remembered[home]._keep(present)
            sys.modules.update(self._set_aside)
            sys.meta_path.insert(0, self)
            FolderImports.active = self

    def _adopt(self) -> None:
        present = {name: module for name, module in list(sys.modules.items()) if name.partition(".")[0] in PACKAGES}
        if _home(present) == self.folder:
            self._keep(present)

    def _keep(self, modules: dict[str, ModuleType]) -> None:
        self._set_aside |= modules
        self._roots |= {name.partition(".")[0] for name in modules}
        files = [Path(file) for module in modules.values() if (file := getattr(module, "__file__", None))]
        self.sources |= {file.resolve(): file.read_bytes() for file in files if file.exists()}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        root = name.partition(".")[0]
        if root != name and root not in self._roots:
            return None
        spec = self._find_here(name)
        if spec is not None and root not in self._roots:
            others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
            if any(found and not _world_of(found) for found in (finder.find_spec(name, path) for finder in others)):
                return None
            self._roots.add(root)
        return spec

    def _settle(self, root: str) -> None:
        """A helper module that was imported the ordinary way goes to the world that it came from."""
        home = _world_of(getattr(sys.modules[root], "__spec__", None))
        if home is None or self._find_here(root) is None:
            self._shared.add(root)
        elif home == self.folder:
            self._keep({name: module for name, module in list(sys.modules.items()) if name.partition(".")[0] == root})
        else:
            _remembered.setdefault(home, FolderImports(home))._keep(_take_modules([root]))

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
        root = name.partition(".")[0]
        if level == 0 and root in self._shared:
            return builtins.__import__(name, globals, locals, fromlist, level)
        with lock:
            self.activate()
            if level == 0 and root not in self._roots and root in sys.modules:
                self._settle(root)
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


def loaded_files() -> list[Path]:
    """Those of the active world, its helper modules included."""
    return list(FolderImports.active.sources) if FolderImports.active else []


def _take_modules(roots: Container[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in roots}


def _world_of(spec: ModuleSpec | None) -> Path | None:
    """The world folder that a top-level module lies in."""
    places = spec and (spec.submodule_search_locations or ([spec.origin or ""] if spec.has_location else []))
    homes = [Path(place).resolve().parent for place in places or ()]
    in_worlds = all((home / "schema").is_dir() and (home / "reducers").is_dir() for home in homes)
    return homes[0] if homes and in_worlds else None


def _home(modules: dict[str, ModuleType]) -> Path | None:
    """The folder that these world packages came from."""
    places = [place for name in PACKAGES for place in getattr(modules.get(name), "__path__", ())]
    return Path(places[0]).resolve().parent if places else None
