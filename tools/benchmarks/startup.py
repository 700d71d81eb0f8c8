"""Compares the CPU seconds of short commands with those of `python -c "import torch"`.

python tools/benchmarks/startup.py VIDEO, where VIDEO is one file of MSR-Action3D
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def cpu_seconds(arguments: list[str]) -> float:
    """User and system time of a new interpreter."""
    before = os.times()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return (after.children_user - before.children_user) + (
        after.children_system - before.children_system
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('video')
    parser.add_argument('--onnx', help='an ONNX export of the msr weights (default: export them)')
    parser.add_argument('--repeats', type=int, default=3)
    args = parser.parse_args()
    fourdet = ['-m', 'fourdet']
    with tempfile.TemporaryDirectory() as folder:
        exported = args.onnx or str(Path(folder, 'msr.onnx'))
        if not args.onnx:
            cpu_seconds([*fourdet, 'export', 'msr', '--out', exported])
        commands = {
            'import torch': ['-c', 'import torch'],
            '--help': [*fourdet, '--help'],
            'list-configs': [*fourdet, 'list-configs'],
            'infer msr': [*fourdet, 'infer', 'msr', args.video],
            'infer msr.onnx': [*fourdet, 'infer', exported, args.video],
        }
        # Alternate between the commands, so that a busy moment slows them all equally.
        rounds = [list(map(cpu_seconds, commands.values())) for _ in range(args.repeats)]
    medians = [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]
    for name, seconds in zip(commands, medians, strict=True):
        print(f'{name:15} {seconds:5.2f} s {seconds / medians[0]:5.2f} x')


if __name__ == '__main__':
    main()
