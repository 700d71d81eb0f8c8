"""Print a config with everything that it inherits. The output is a complete config file."""

import argparse

from .common import add_data_arguments, data_config_from

add_arguments = add_data_arguments


def run(args: argparse.Namespace) -> None:
    cfg = data_config_from(args)
    print(cfg.pretty_text.rstrip())
