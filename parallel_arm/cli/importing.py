"""Make a command's imports cheap, for the command and for a file system that all ranks share.

For each module, Python asks again whether every folder on its way has changed, and whether the
file is a file. Here a folder is listed once, which halves a rank's calls to the file system.
"""

import os
import sys
from importlib import machinery


class _SourceLoader(machinery.SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        """Setting up a buffer takes longer than reading most files whole."""
        with open(path, "rb", buffering=0) as file:
            return file.read()


_LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (_SourceLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)
"""In Python's own order."""


class _ListedFolder(machinery.FileFinder):
    """Finds modules and plain packages in one listing, and leaves the rest to its base."""

    def __init__(self, path: str) -> None:
        try:
            self._names = set(os.listdir(path or "."))
        except OSError:
            raise ImportError("not a folder") from None  # so that the next hook is tried
        super().__init__(path, *_LOADERS)

    def find_spec(self, name: str, target: object = None) -> machinery.ModuleSpec | None:
        if name == "pandas":  # no command uses it, but pyarrow would spend 0.2 s on importing it
            return None
        last = name.rpartition(".")[2]
        if last not in self._names:
            return self._spec(name, last)
        try:
            package = _ListedFolder(folder := f"{self.path}/{last}")
            spec = package._spec(name, "__init__")
        except ImportError:
            spec = None
        if not spec:
            return super().find_spec(name)
        spec.submodule_search_locations = [folder]
        sys.path_importer_cache[folder] = package
        return spec

    def _spec(self, name: str, stem: str) -> machinery.ModuleSpec | None:
        for loader, suffixes in _LOADERS:
            for suffix in suffixes:
                if stem + suffix in self._names:
                    path = f"{self.path}/{stem}{suffix}"
                    spec = machinery.ModuleSpec(name, loader(name, path), origin=path)
                    spec.has_location = True
                    return spec
        return None


def install() -> None:
    sys.path_hooks.insert(0, _ListedFolder)
    sys.path_importer_cache.clear()
