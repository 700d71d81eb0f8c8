"""Experiments on a model or its data: pictures, few-shot scores, robustness, speed and tables."""
