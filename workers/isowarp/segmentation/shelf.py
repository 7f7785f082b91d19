"""Arrays put aside in a temporary file, so that fusing holds one atlas at a time however many there are."""

import math
import threading
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray


@dataclass
class Shelf:
    file: IO[bytes]
    size: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def put(self, array: NDArray[Any]) -> "Shelved":
        with self.lock:
            kept = Shelved(self, self.size, array.shape, array.dtype)
            self.file.seek(self.size)
            self.size += self.file.write(np.ascontiguousarray(array).data)
        return kept


@dataclass(frozen=True, eq=False)
class Shelved:
    shelf: Shelf
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def read(self, slices: slice = slice(None)) -> NDArray[Any]:
        """The array, read-only, or a run of its slices."""
        start, stop, _ = slices.indices(self.shape[0])
        slice_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        with self.shelf.lock:
            self.shelf.file.seek(self.offset + start * slice_bytes)
            content = self.shelf.file.read((stop - start) * slice_bytes)
        return np.frombuffer(content, self.dtype).reshape(-1, *self.shape[1:])
