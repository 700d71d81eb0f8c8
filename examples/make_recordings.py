"""Writes synthetic recordings to try `fourdet init` on: python examples/make_recordings.py DIR

DIR/gestures/<class>/<person>_<take>.csv    one action a file
DIR/sessions/<person>.npz, labels.csv       several actions a file, with their intervals
DIR/drives/<scene>/<frame>.ply              coloured points with a label each
DIR/room.npz                                a person on a floor, in front of a wall
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement

from fourdet.datasets import SyntheticFigures, SyntheticScenes
from fourdet.simulation import Body, Camera, Take, invent_action, perform
from fourdet.transforms import SpreadFrames

PEOPLE, SCENES, POINTS, FPS = 6, 12, 128, 15


def write_figures(root: Path) -> None:
    figures, rng = SyntheticFigures([SpreadFrames(1)]), np.random.default_rng(0)
    sessions = defaultdict(list)
    for take, info in enumerate(figures.videos):
        if info.group > PEOPLE:
            continue
        frames = np.stack([rng.permutation(frame)[:POINTS] for frame in figures.load_video(take)])
        label, person = figures.classes[info.label], f'p{info.group}'
        sessions[person].append((label, frames))
        rows = np.c_[np.arange(len(frames)).repeat(POINTS), frames.reshape(-1, 3)]
        (folder := root / 'gestures' / label).mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / f'{person}_{take}.csv', rows, '%.4g', ',', header='frame,x,y,z')

    (root / 'sessions').mkdir(exist_ok=True)
    with (root / 'sessions/labels.csv').open('w', newline='') as stream:
        manifest = csv.writer(stream)
        manifest.writerow(['path', 'group', 'label', 'start_frame', 'end_frame'])
        for person, actions in sessions.items():
            session: list[np.ndarray] = []
            for label, frames in map(actions.__getitem__, rng.permutation(len(actions))):
                last = len(session) + len(frames) - 1
                manifest.writerow([f'{person}.npz', person, label, len(session), last])
                session += [*frames, *[frames[-1]] * FPS]  # Then a second of standing still.
            times = np.arange(len(session)) / FPS
            np.savez(root / f'sessions/{person}.npz', points=session, timestamps=times)


def write_scenes(root: Path) -> None:
    scenes = SyntheticScenes([SpreadFrames(1)])
    for number in range(SCENES):
        (folder := root / f'drives/scene{number}').mkdir(parents=True, exist_ok=True)
        video = scenes.load_video(number)
        for frame, points in enumerate(video):
            columns = [*points.T, 10 + 10 * video.point_labels[video.rows(frame)]]
            vertices = np.rec.fromarrays(columns, names='x,y,z,red,green,blue,label')
            PlyData([PlyElement.describe(vertices, 'vertex')]).write(folder / f'{frame}.ply')


def write_room(root: Path) -> None:
    rng, camera = np.random.default_rng(0), Camera(distance=3.0, aim=1.0, pixel=0.02)
    person = Take(perform(invent_action(rng), rng), Body.draw(rng), camera).record().video
    # The camera is one metre above the floor, and y points down.
    across, step = np.arange(-1.5, 1.5, 0.03), 0.03
    floor = [(x, 1.0, z) for x in across for z in np.arange(2.0, 4.0, step)]
    wall = [(x, y, 4.0) for x in across for y in np.arange(-1.2, 1.0, step)]
    room = np.float32(floor + wall)
    frames = [np.concatenate([points, room]) for points in person]
    numbers = np.arange(len(frames)).repeat([len(frame) for frame in frames])
    np.savez(root / 'room.npz', points=np.concatenate(frames), frame=numbers, time=numbers / FPS)


if __name__ == '__main__':
    write_figures(Path(sys.argv[1]))
    write_scenes(Path(sys.argv[1]))
    write_room(Path(sys.argv[1]))
