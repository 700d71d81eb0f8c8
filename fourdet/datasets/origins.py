"""Where each benchmark comes from, on what terms, and where it is kept on this machine."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mmengine.logging import print_log

from fourdet.errors import FourdetError
from fourdet.io.archives import RAR_OR_7Z, ZIP_OR_TAR, is_archive, unpacked, unpacking_command
from fourdet.io.listing import find_first, visible_entries


@dataclass(frozen=True)
class Repository:
    """A commit on GitHub that holds a dataset.

    Attributes:
        official: The dataset's authors published it.
        size: Of the dataset's files, in words.
        files: Patterns for the end of a wanted file's path, which is all that is kept of the path.
            Each has the least number of files that must match it.
        sha256: Of the lines that ``sha256sum`` prints for the wanted files, sorted by name. It
            covers their contents, because GitHub's zip of a commit can change. None if we hold no
            exact copy to compute it from.
    """

    name: str
    commit: str
    official: bool
    size: str
    files: Mapping[str, int]
    sha256: str | None = None

    @property
    def url(self) -> str:
        return f'https://github.com/{self.name}/archive/{self.commit}.zip'


@dataclass(frozen=True)
class Origin:
    """A dataset's official page and terms, and either a repository or the files to get by hand."""

    title: str
    authors: str
    page: str
    terms: str
    repository: Repository | None = None
    by_hand: str = ''


ORIGINS = {
    'msr_action3d': Origin(
        'MSR-Action3D',
        'Li, Zhang and Liu, 2010',
        'https://sites.google.com/view/wanqingli/data-sets/msr-action3d',
        'We found no licence. Cite the authors, and ask them before any use beyond research.',
        Repository(
            'areffarhadi/3D_Action_Recognition_SVM_KNN',
            '975070f60d0a106fcd6cfbdec18a66cadf205b1c',
            official=False,
            size='53 MB',
            files={r'a\d\d_s\d\d_e\d\d_sdepth\.mat': 567},
            sha256='e51db8bce37f0cb0d64e2ced4901218255adab2b0e544ea036d989f142a34aef',
        ),
    ),
    'shrec17': Origin(
        "SHREC'17",
        'De Smedt et al., 2017',
        'http://www-rech.telecom-lille.fr/shrec2017-hand (reported dead since 2024)',
        'We found no licence. Cite the authors, and ask them before any use beyond research.',
        Repository(
            'Reeshoon/Dynamic-Hand-Gesture-Recognition-with-Multi-Modal-Fusion',
            'c4f044de8d1165abf277f1684369a33437a5b559',
            official=False,
            size='1.5 GB',
            files={
                r'Processed_SHREC2017/gesture_.+/pts_label\.npy': 2800,
                r'SHREC2017/(?:backup_)?train_gestures\.txt': 1,
                r'SHREC2017/test_gestures\.txt': 1,
            },
        ),
    ),
    # The radar sets' least numbers of files are those of the copies that our results come from.
    'mhomeges': Origin(
        'mHomeGes',
        'Liu et al., 2020',
        'https://github.com/GestureMan/mHomeGes-dataset',
        'MIT licence.',
        Repository(
            'GestureMan/mHomeGes-dataset',
            '223dac5e6fc280e42d68c47bd39b0df3087ed27a',
            official=True,
            size='over 1,120 files',
            files={r'longGes_.+\.csv': 872, r'dailyRandom/.+\.csv': 8, 'LICENSE': 0},
        ),
    ),
    'mtranssee': Origin(
        'mTransSee',
        'Liu et al., 2022',
        'https://github.com/mmTransGes/mTransSee_Dataset',
        'MIT licence.',
        Repository(
            'mmTransGes/mTransSee_Dataset',
            'f2b6c31cc9e9735b0b671bd97b77f18bb96f9425',
            official=True,
            size='over 3,300 files',
            files={
                r'experimental_scenario_without_reflectors/.+\.csv': 1235,
                r'five_scenarios_with_reflectors/.+\.csv': 0,
                'LICENSE': 0,
            },
        ),
    ),
    'ntu60': Origin(
        'NTU RGB+D 60',
        'Shahroudy et al., 2016',
        'https://rose1.ntu.edu.sg/dataset/actionRecognition',
        'Academic research only, with an approved account. No redistribution.',
        by_hand='the masked depth maps, nturgbd_depth_masked_s001.zip to s017.zip (83 GB)',
    ),
    'nvgesture': Origin(
        'NvGesture',
        'Molchanov et al., 2016',
        'https://research.nvidia.com/publication/'
        '2016-06_online-detection-and-classification-dynamic-hand-gestures-recurrent-3d',
        'Research only, under the agreement that comes with the files.',
        by_hand='nvGesture_v1.7z.001 to .031 (30 GB), from the Google Drive that the page links to',
    ),
    'hoi4d': Origin(
        'HOI4D',
        'Liu et al., 2022',
        'https://hoi4d.github.io',
        'CC BY-NC 4.0.',
        by_hand='train1.h5 to train4.h5 and test_wolabel.h5, from the action segmentation '
        'challenge at http://www.hoi4d.top',
    ),
    'synthia4d': Origin(
        'Synthia 4D',
        'Ros et al., 2016',
        'https://synthia-dataset.net/downloads',
        'CC BY-NC-SA 3.0.',
        by_hand='the RAR files of the video sequences 01, 02, 04, 05 and 06, such as '
        "SYNTHIA-SEQS-04-DAWN.rar, or MeteorNet's conversion of them (5.1 GB) from "
        'https://drive.google.com/file/d/1nGgHVofbmNbzaKYbRe9RxUWxGuyXe3HP',
    ),
    'semantickitti': Origin(
        'SemanticKITTI',
        'Behley et al., 2019',
        'https://semantic-kitti.org/dataset.html',
        'CC BY-NC-SA 4.0 for the labels, and 3.0 for the scans, which need a KITTI account.',
        by_hand='data_odometry_labels.zip (179 MB), and data_odometry_velodyne.zip (80 GB) and '
        'data_odometry_calib.zip from https://www.cvlibs.net/datasets/kitti/eval_odometry.php',
    ),
}
"""By the name of the dataset's folder, which ``fourdet download`` takes too."""


def default_folder(name: str) -> Path:
    """Where ``fourdet download`` puts a dataset, and where its reader looks for it."""
    return Path(os.environ.get('FOURDET_DATA') or 'data').expanduser() / name


def find_name(given: str) -> str:
    """The key of :data:`ORIGINS` that a user means by ``MSR-Action3D`` or just ``msr``."""
    start = re.sub(r'[\W_]', '', given.lower())
    names = [name for name in ORIGINS if name.replace('_', '').startswith(start)]
    if len(names) != 1:
        raise FourdetError(f'There is no dataset {given!r}. Choose from {", ".join(ORIGINS)}.')
    return names[0]


if TYPE_CHECKING:
    from .base import VideoDataset


def find_root(data_root: str | Path | None, folder: str, cache_root: str | Path | None) -> Path:
    """The folder to read. A zip or tar file is first unpacked into the cache.

    Args:
        folder: The usual name of the dataset's folder, or '' if it has none.
    """
    if data_root is None:
        return default_folder(folder).resolve()
    root = Path(data_root).expanduser()
    if is_archive(root, RAR_OR_7Z):
        raise FourdetError(_how_to_unpack(root, default_folder(folder or root.stem)))
    if is_archive(root, ZIP_OR_TAR):
        root = _unpacked([root], folder, cache_root)
    return (root / folder if (root / folder).is_dir() else root).resolve()


def unpack_archives_in(root: Path, folder: str, cache_root: str | Path | None) -> Path | None:
    """The contents of the zip and tar files in a folder that is meant for this dataset alone."""
    entries = visible_entries(root) if root.is_dir() else []
    archives = [path for path in entries if is_archive(path, ZIP_OR_TAR)]
    if archives and (archives == entries or (root.parent / folder).resolve() == root):
        return _unpacked(archives, folder, cache_root)
    return None


def missing_data_error(
    dataset: 'VideoDataset', given_root: str | Path | None, unread: str = ''
) -> FourdetError:
    """Build the error for a dataset that found no videos. ``unread`` describes the other files."""
    root, folder = dataset.data_root, dataset.folder
    shown = given_root if given_root and root.is_dir() else root
    fault = f'The {dataset.name} folder {shown} does not exist.'
    if root.exists():
        fault = f'{shown} holds no {dataset.name} videos of the {dataset.split} split.'
    if (packed := find_first(root, RAR_OR_7Z)) and packed.is_file():
        return FourdetError(f'{fault} {_how_to_unpack(packed, default_folder(folder))}')
    start = f'Run `fourdet download {folder}`, or point' if folder in ORIGINS else 'Point'
    return FourdetError(
        f'{fault} {start} --data-root at a folder, zip or tar with {dataset.layout}. '
        f'The demo/ recipes need no data. {unread}'.rstrip()
    )


def _unpacked(archives: list[Path], folder: str, cache_root: str | Path | None) -> Path:
    root = unpacked(archives, cache_root, merge=folder in ORIGINS)
    print_log(f'Reading {archives[0].name} from {root}', 'current')
    # A benchmark's reader searches at any depth. Others expect their files at the top.
    while folder not in ORIGINS and not (folder and (root / folder).is_dir()):
        if len(entries := visible_entries(root)) != 1 or not entries[0].is_dir():
            break
        root = entries[0]
    return root


def _how_to_unpack(archive: Path, target: Path) -> str:
    return (
        f'fourdet cannot read {archive.name}. Unpack it, and then give --data-root {target}:\n'
        f'  {unpacking_command(archive, target)}'
    )
