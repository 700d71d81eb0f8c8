"""The stream's calibration, which :mod:`fourdet.spec.calibration` defines."""

from fourdet.spec.calibration import Calibration, stored_min_score

__all__ = ['Calibration', 'stored_min_score']
