"""A toolbox for learning from point cloud videos."""

__version__ = '0.1.0'
