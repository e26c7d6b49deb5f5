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

# A job can get more GPUs than --gpus-per-node, as under --exclusive, but its steps would not.
export SLURM_GPUS_PER_NODE=$SLURM_GPUS_ON_NODE

# Once a rank on another node has died, Open MPI 4.1's mpirun may never end, and the allocation is
# never given back. So it is shown only a shell, which outlives the rank and always succeeds.
# shellcheck disable=SC2016
rank='trap : TERM; warpq-worker "$@" || echo "rank $PMIX_RANK ended with status $?" >&2'

# Every rank sees all of the job's GPUs on its node, as NCCL needs, and they share them out.
# --oversubscribe lets the GPUs set the number of ranks, whatever --ntasks the job has.
# The rest serve on when one dies. The status is 0 whatever happened, so read the log.
exec mpirun --enable-recovery --bind-to none --map-by "ppr:$SLURM_GPUS_ON_NODE:node" \
    --oversubscribe --mca orte_allowed_exit_without_sync 1 \
    setpriv --pdeathsig KILL sh -c "$rank" sh --idle-exit 600 "$@"
