"""Exports a segmenter with ever more anchors, and prints the graph's size and CPU seconds.

python tools/benchmarks/graph_size.py [--unrolled]
"""

import argparse
import tempfile
import time
from pathlib import Path

import onnxruntime

from fourdet.apis import export_onnx
from fourdet.checkpoint import Checkpoint, describe_model
from fourdet.engine import load_config
from fourdet.registry import MODELS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--recipe', default='demo/p4t-tiny_scenes')
    parser.add_argument('--points', type=int, nargs='+', default=[256, 256, 1024, 4096])
    parser.add_argument('--unrolled', action='store_true', help='as with --batch-size 1')
    args = parser.parse_args()
    cfg = load_config(args.recipe)
    spec = describe_model(cfg.model, cfg.test_dataloader.dataset.pipeline, [])
    print('points   kB  export s  load s  (the first export also pays for imports)')
    with tempfile.TemporaryDirectory() as folder:
        checkpoint, out = Path(folder, 'model.pth'), Path(folder, 'model.onnx')
        checkpoint.write_bytes(Checkpoint(spec, MODELS.build(cfg.model).state_dict()).to_bytes())
        for points in args.points:
            start = time.process_time()
            export_onnx(checkpoint, out, num_points=points, batch_size=1 if args.unrolled else None)
            exported = time.process_time()
            onnxruntime.InferenceSession(out)
            seconds = f'{exported - start:9.1f} {time.process_time() - exported:7.2f}'
            print(f'{points:6} {out.stat().st_size / 1000:4.0f} {seconds}', flush=True)


if __name__ == '__main__':
    main()
