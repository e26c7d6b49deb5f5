#!/usr/bin/env bash
# A pool of warpq workers, one a GPU, started by Open MPI's mpirun. Arguments go to warpq-worker.
#
#   sbatch --partition=NAME [--nodes=N --gpus-per-node=N] mpirun.sbatch --state /shared/warpq
#
#SBATCH --job-name=warpq
#SBATCH --nodes=1
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-gpu=2
#SBATCH --output=warpq-%j.log
set -euo pipefail
PATH=$PATH:$SLURM_SUBMIT_DIR/build/bin # For a checkout that is built but not installed.

# Every rank sees all of the job's GPUs on its node, as NCCL needs, and they share them out.
# --enable-recovery lets the rest serve on when a rank dies. It also makes mpirun exit with 0
# whatever happened, so read the log of a pool that ends early.
exec mpirun --enable-recovery --bind-to none --map-by "ppr:$SLURM_GPUS_ON_NODE:node" \
    warpq-worker --idle-exit 600 "$@"
