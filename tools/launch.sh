# Sourced by the dist_ and slurm_ scripts: how each launcher starts a command on many processes.

fourdet_tools=$(dirname "${BASH_SOURCE[0]}")
fourdet_python=${PYTHON:-$(command -v python || command -v python3)}

# need COUNT USAGE ARGUMENTS...
need() {
    if [ $(($# - 2)) -lt "$1" ]; then
        echo "usage: $0 $2 [options]" >&2
        exit 2
    fi
}

# with_torchrun PROCESSES COMMAND ARGUMENTS...
with_torchrun() {
    # torchrun would give each process one thread, however many cores there are.
    local share=$(($(getconf _NPROCESSORS_ONLN) / $1))
    export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$((share > 0 ? share : 1))}
    export MKL_NUM_THREADS=${MKL_NUM_THREADS:-$OMP_NUM_THREADS}
    exec "$fourdet_python" -m torch.distributed.run --nproc-per-node "$1" \
        --nnodes "${NNODES:-1}" --node-rank "${NODE_RANK:-0}" \
        --master-addr "${MASTER_ADDR:-127.0.0.1}" --master-port "${PORT:-29500}" \
        "$fourdet_tools/$2.py" "${@:3}" --launcher pytorch
}

# with_slurm PARTITION JOB_NAME COMMAND ARGUMENTS...
with_slurm() {
    local tasks=${GPUS:-8}
    local per_node=${GPUS_PER_NODE:-$((tasks < 8 ? tasks : 8))}
    # SRUN_ARGS is left unquoted, since it holds several words.
    exec srun -p "$1" --job-name="$2" --gres="gpu:$per_node" --ntasks="$tasks" \
        --ntasks-per-node="$per_node" --cpus-per-task="${CPUS_PER_TASK:-5}" \
        --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
        "$fourdet_python" -u "$fourdet_tools/$3.py" "${@:4}" --launcher slurm
}
