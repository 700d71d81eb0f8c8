"""What a back end is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fourdet.spec.model import ModelSpec

Batch = Mapping[str, np.ndarray]
"""``points`` ``[B, T, N, 3]``, ``timestamps`` ``[B, T]`` and any ``features`` ``[B, T, N, F]``."""


class Backend(ABC):
    """A model that was read from ``path``, with its spec."""

    path: str | Path
    spec: ModelSpec
    model: Any

    @abstractmethod
    def predict(self, batch: Batch) -> np.ndarray:
        """The task's ``[B, ...]`` predictions."""

    @abstractmethod
    def embed(self, batch: Batch) -> np.ndarray:
        """The encoder's ``[B, C]`` pooled output."""
