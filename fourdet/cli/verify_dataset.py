"""Read every video of a config's datasets, and list all problems with them."""

import argparse

from fourdet.errors import FourdetError

from .common import add_data_arguments, data_config_from

add_arguments = add_data_arguments


def run(args: argparse.Namespace) -> None:
    from fourdet.analysis.verify import verify_dataset

    findings = verify_dataset(data_config_from(args))
    lines = [f'warning: {line}' for line in findings.warnings]
    lines += [f'fault: {line}' for line in findings.faults]
    print('\n'.join(findings.summaries + lines))
    if findings.faults:
        raise FourdetError(
            f'The data of {args.config} has faults ({len(findings.faults):,} are listed above).'
        )
    print('No faults.')
