"""Compares exported models with their checkpoints, across two environments.

`write FOLDER` needs the full installation. `check FOLDER` needs a robot's, without torch.
"""

import importlib.util
import pickle
import sys
from pathlib import Path

import numpy as np

from fourdet.runtime import Inferencer, StreamingRecognizer


def answers(model, frames):
    """Return the results of every call that the model's task supports."""
    inferencer = Inferencer(model)
    results = {'embed': inferencer.embed(frames)}
    if inferencer.spec.task != 'embedding':
        results['infer'] = inferencer(frames)
        recognizer = StreamingRecognizer(model, min_score=0, min_motion=0)
        results['stream'] = [*map(recognizer.push, frames), *recognizer.finish()]
    return results


def difference(ours, theirs):
    """Return the largest difference between two results' numbers. All else must be equal."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        return difference(list(ours.values()), list(theirs.values()))
    if isinstance(theirs, list):
        return max(difference(*pair) for pair in zip(ours, theirs, strict=True))
    if isinstance(theirs, str):
        assert ours == theirs
        return 0.0
    return float(np.abs(np.subtract(ours, theirs, dtype=float)).max(initial=0))


def write(folder, tasks=None):
    from fourdet.apis import export_onnx
    from tests.runtime.models import TASKS, frames_of, make_model

    for task in tasks or TASKS:
        (folder / task).mkdir(parents=True)
        checkpoint, frames = make_model(task, folder / task), frames_of(1)
        export_onnx(checkpoint, folder / task / 'model.onnx')
        (folder / f'{task}.pkl').write_bytes(pickle.dumps((frames, answers(checkpoint, frames))))


def check(folder):
    assert (paths := sorted(folder.glob('*.pkl')))
    for path in paths:
        frames, expected = pickle.loads(path.read_bytes())
        largest = difference(answers(folder / path.stem / 'model.onnx', frames), expected)
        print(f'{path.stem}: without torch, within {largest:.0e} of PyTorch')
        assert largest < 1e-4


if __name__ == '__main__':
    if sys.argv[1] == 'check':
        assert not any(map(importlib.util.find_spec, ('torch', 'mmengine', 'numba')))
    {'write': write, 'check': check}[sys.argv[1]](Path(sys.argv[2]))
