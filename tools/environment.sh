# Sourced by the other scripts: activates an environment that has fourdet installed.
#   source tools/environment.sh [EXTRAS]
# PYTHON picks the interpreter (python3), and FOURDET_VENV the folder (.venv).

fourdet_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
fourdet_venv=${FOURDET_VENV:-$fourdet_root/.venv}
fourdet_target=$fourdet_root${1:+[$1]}
# The release that the tests run on, and the one to ask for where there is no GPU.
fourdet_cpu_torch='torch==2.13.0'

fourdet_find_torch() {
    "$1" -c 'import importlib.util as u, pathlib as p; print(p.Path(u.find_spec("torch").origin).parents[1])' 2>/dev/null
}

fourdet_install_torch() {
    if nvidia-smi -L >/dev/null 2>&1 || [ "$(uname)" != Linux ]; then
        python -m pip install -q torch
        return
    fi
    # On Linux the default build brings gigabytes of CUDA. Try a CPU build from pip's own
    # sources, then from PyTorch's, and take the default only if neither has one.
    python -m pip install -q "$fourdet_cpu_torch+cpu" 2>/dev/null ||
        python -m pip install -q --retries 1 --timeout 15 "$fourdet_cpu_torch" \
            --index-url https://download.pytorch.org/whl/cpu ||
        python -m pip install -q torch
}

if [ ! -f "$fourdet_venv/bin/activate" ]; then
    echo "Creating $fourdet_venv"
    "${PYTHON:-python3}" -m venv "$fourdet_venv"
    # Reuse an installed torch, whether it is the system's or another environment's.
    if fourdet_packages=$(fourdet_find_torch "${PYTHON:-python3}"); then
        echo "Reusing the torch in $fourdet_packages"
        fourdet_site=$("$fourdet_venv/bin/python" -c 'import site; print(site.getsitepackages()[0])')
        echo "$fourdet_packages" >"$fourdet_site/installed_torch.pth"
    fi
fi
source "$fourdet_venv/bin/activate"

fourdet_stamp=$fourdet_venv/.installed-${1:-base}
if ! { echo "$fourdet_root"; cat "$fourdet_root/setup.cfg"; } | cmp -s - "$fourdet_stamp"; then
    echo "Installing fourdet and what it needs"
    fourdet_find_torch python >/dev/null || fourdet_install_torch
    python -m pip install -q -e "$fourdet_target"
    { echo "$fourdet_root"; cat "$fourdet_root/setup.cfg"; } >"$fourdet_stamp"
fi
