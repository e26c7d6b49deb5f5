#!/usr/bin/env bash
# A pool of warpq workers, one a GPU, started by srun. Arguments go to warpq-worker.
#
#   sbatch --partition=NAME [--nodes=N --gpus-per-node=N] srun.sbatch --state /shared/warpq
#
#SBATCH --job-name=warpq
#SBATCH --nodes=1
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-gpu=2
#SBATCH --output=warpq-%j.log
set -euo pipefail
PATH=$PATH:$SLURM_SUBMIT_DIR/build/bin # For a checkout that is built but not installed.
gpus=$SLURM_GPUS_ON_NODE

# A job can get more GPUs than --gpus-per-node, as under --exclusive, but its steps would not.
export SLURM_GPUS_PER_NODE=$gpus

# If scancel ended this shell, srun would be killed while the ranks drain.
trap : TERM

# Every rank sees all of the job's GPUs on its node, as NCCL needs, and they share them out.
# --gpus-per-task would hide the others. --gpu-bind=none would show even other jobs' GPUs, since
# Slurm 22.05 then clears CUDA_VISIBLE_DEVICES.
# --kill-on-bad-exit=0 and --wait=0 let the rest serve on when a rank dies.
srun --mpi=pmix --kill-on-bad-exit=0 --wait=0 --cpu-bind=none \
    --ntasks=$((SLURM_JOB_NUM_NODES * gpus)) --ntasks-per-node="$gpus" \
    warpq-worker --idle-exit 600 --drain-for 20 "$@"
