"""Scores how well subjects are found when people stand still for most of a minute.

python tools/benchmarks/still_people.py SCANS [--split test] [--videos 20]

SCANS and the split are as for `rooms_score.py`. Each person acts once, at a random time, and holds
the action's first pose before and after it. The still frames repeat 30 draws of the noise.
"""

import argparse
from pathlib import Path

import numpy as np
import rooms

from fourdet.datasets import MSRAction3D
from fourdet.scene import SceneTracker, find_subjects

FPS, FRAMES, NOISE_DRAWS = 15, 900, 30


def compose(video, scan: Path | None, rng: np.random.Generator) -> tuple[list, list, range]:
    """Return a minute with the person, a minute of the empty room, and the action's frames."""
    camera, people = rooms.Camera(), rooms.place_people([video], rng)
    if scan is None:
        room = rooms.generated_room(camera, people, rng)
    else:
        room = rooms.with_floor(
            camera, camera.render(rooms.scanned_room(scan, people, rng)), people
        )

    def film(people: list, count: int) -> list:
        shots = rooms.film(camera, room, people, count, rng)
        return [(depth.reshape(camera.shape).astype('f4'), labels) for depth, labels in shots]

    still, empty = film([people[0][:1] * NOISE_DRAWS], NOISE_DRAWS), film([], NOISE_DRAWS)
    start, draws = rng.integers(FRAMES - len(video)), rng.integers(NOISE_DRAWS, size=FRAMES)
    minute = [still[draw] for draw in draws]
    minute[start : start + len(video)] = film(people, len(video))
    return minute, [empty[draw] for draw in draws], range(start, start + len(video))


def is_person(rows: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the rows overlap the person's pixels by over 80%."""
    hits = (labels[rows] == 0).sum()
    return bool(hits > 0.8 * (len(rows) + (labels == 0).sum() - hits))


def score(minute: list, empty: list, action: range) -> dict[str, bool]:
    intrinsics = rooms.Camera().intrinsics
    found, invented = (
        find_subjects([depth for depth, _ in shots], fps=FPS, intrinsics=intrinsics).subjects
        for shots in (minute, empty)
    )
    is_found = len(found) == 1 and len(found[0].rows) == FRAMES
    is_found = is_found and is_person(found[0].rows[action.start], minute[action.start][1])
    tracker, streamed = SceneTracker(intrinsics=intrinsics), {}
    last, later = action[-1], min(action[-1] + 20 * FPS, FRAMES - 1)
    for place, (depth, labels) in enumerate(minute[: later + 1]):
        tracks = tracker.push(depth, place / FPS)
        if place in (last, later):
            streamed[place] = is_person(np.flatnonzero(tracks == 0), labels)
    return {
        'found in the whole recording': is_found,
        'streamed, and found by the end of the action': streamed[last],
        'still followed 20 s later': streamed[later],
        'no subject in the empty room': not invented,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('scans', type=Path)
    parser.add_argument('--split', choices=['train', 'test'], default='test')
    parser.add_argument('--videos', type=int, default=20)
    args = parser.parse_args()
    dataset = MSRAction3D(split=args.split, pipeline=[dict(type='SpreadFrames', num_frames=1)])
    is_test, scores = args.split == 'test', []
    positions = np.linspace(0, len(dataset.videos) - 1, args.videos).astype(int)
    for number, position in enumerate(positions):
        scan = args.scans / f'capture000{1 + is_test}.pcd' if number % 2 else None
        rng = np.random.default_rng([is_test, number])
        scores.append(score(*compose(dataset.load_video(position), scan, rng)))
        failed = [name for name, passed in scores[-1].items() if not passed]
        print(dataset.videos[position].name, *(['fails:', failed] if failed else []), flush=True)
    for name in scores[0]:
        print(f'{name}: {sum(row[name] for row in scores)} of {len(scores)}')


if __name__ == '__main__':
    main()
