#!/usr/bin/env bash
# Installs fourdet into a new environment, and pre-trains, fine-tunes and infers outside the checkout.
#   tools/check_install.sh [REQUIREMENT]
# By default it builds and installs a wheel, and then tries a zip and a git URL of the last commit.
# The environment reuses the installed torch, and installs all else that the package declares, which
# must not include OpenCV. A robot's environment, with no torch, must give the same answers from
# exported models.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

if [ $# -eq 0 ]; then
    mkdir source # A copy, since a build leaves files behind and picks up old ones.
    # Tests that run at the same time may be writing to __pycache__.
    tar -C "$root" --exclude=__pycache__ -cf - \
        fourdet configs setup.cfg setup.py pyproject.toml README.md LICENSE | tar -C source -xf -
    python -m pip wheel -q --no-deps -w dist ./source
    rm -r source
fi
# Exported with the caller's environment, which has the extra onnx.
(cd "$root" && python -m tests.runtime.robot write "$scratch/exported" >"$scratch/log")
unset PYTHONPATH FOURDET_CONFIGS
# pip compiles nothing here, so let the first import of a module keep its bytecode for the others.
unset PYTHONDONTWRITEBYTECODE
# The caller's pip serves both environments, which saves installing and compiling one for each.
pip=("$(command -v python)" -m pip -q --disable-pip-version-check --python)
python -m venv --without-pip robot
"${pip[@]}" robot install --no-compile --no-deps "${1:-$(echo dist/*.whl)}"
"${pip[@]}" robot install --no-compile --no-warn-conflicts numpy scipy onnxruntime
robot/bin/python -I "$root/tests/runtime/robot.py" check exported

torch_packages=$(python -c 'import pathlib, torch; print(pathlib.Path(torch.__file__).parents[1])')
python -m venv --without-pip env
source env/bin/activate
packages=$(python -c 'import site; print(site.getsitepackages()[0])')
for part in "$torch_packages"/{torch,torch-*.dist-info,torchgen,functorch,nvidia*,triton*,cuda*}; do
    if [ -e "$part" ]; then ln -s "$part" "$packages"; fi
done
"${pip[@]}" env install --no-compile "${1:-$(echo dist/*.whl)}"

export FOURDET_CACHE=$scratch/cache
short=(--cfg-options train_cfg.max_epochs=1 train_dataloader.sampler.steps_per_epoch=4)
fourdet train demo/p4t-tiny_figures_pretrain --work-dir pre --no-validate "${short[@]}" >log
fourdet train demo/p4t-tiny_figures_finetune --work-dir fine --load-from pre "${short[@]}" >log
python - <<'END'
import importlib.util, pathlib, sys, fourdet, numpy, PIL.Image, pypcd4

assert pathlib.Path(fourdet.__file__).is_relative_to(sys.prefix), fourdet.__file__
assert pathlib.Path(fourdet.__file__).with_name('py.typed').is_file()
assert not importlib.util.find_spec('cv2'), 'A dependency brings OpenCV.'
pathlib.Path('depth').mkdir()
for frame in range(4):
    PIL.Image.fromarray(numpy.random.randint(500, 600, (24, 32), 'u2')).save(f'depth/{frame}.png')
for take in ('a/1', 'a/2', 'b/1', 'b/2'):
    pathlib.Path('data', take).mkdir(parents=True)
    for frame in range(4):
        pypcd4.PointCloud.from_xyz_points(numpy.random.rand(99, 3)).save(f'data/{take}/{frame}.pcd')
END
fourdet infer fine data/a/1 --insist --json | python -c 'import json, sys; json.load(sys.stdin)[0]["pred_class"]'
fourdet infer msr depth --intrinsics 30,30,16,12 --insist >log 2>&1
fourdet embed uni4d_msr data/a/1 --insist --out features.npz >log 2>&1
fourdet init data --out my.py >log
fourdet browse my.py --out clip.html >log
echo "An installation from ${1:-a wheel} trains, infers and draws."

if [ $# -eq 0 ] && [ -e "$root/.git" ]; then
    git -C "$root" archive --prefix=fourdet-main/ -o "$scratch/source.zip" HEAD
    # A new repository, since pip would fetch a partial clone's missing objects one by one.
    python -m zipfile -e source.zip .
    git -C fourdet-main init -q
    git -C fourdet-main add -A
    git -C fourdet-main -c user.name=check -c user.email=check@example.org commit -qm Source
    cp -a "$packages/fourdet" from_wheel
    for source in "$scratch/source.zip" "git+file://$scratch/fourdet-main"; do
        "${pip[@]}" env uninstall -y fourdet
        "${pip[@]}" env install --no-compile --no-deps "$source"
        # The wheel's files have passed above, and running them again would compile every kernel
        # again. The files differ if the checkout has changes that are not committed.
        if diff -rq -x __pycache__ from_wheel "$packages/fourdet"; then
            fourdet --version >log
            echo "An installation from $source has the same files as the wheel."
            continue
        fi
        fourdet train demo/p4t-tiny_figures_finetune --work-dir again --no-validate "${short[@]}" >log
        fourdet infer msr depth --intrinsics 30,30,16,12 --insist >log 2>&1
        rm -r again
        echo "An installation from $source trains and infers."
    done
fi
