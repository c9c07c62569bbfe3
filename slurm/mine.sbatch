#!/usr/bin/env bash
#SBATCH --job-name=parallel-arm
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
#
# Mine, with checkpoints. Five minutes before the time limit the job stops, requeues itself, and
# then resumes. Resources go before the script's name, and parallel-arm's arguments after it:
#
#   sbatch --nodes 4 --ntasks-per-node 32 --time 2:00:00 slurm/mine.sbatch sales.dat --rules out.csv
#
# PARALLEL_ARM_SETUP       a file to source first, which loads modules or activates an environment
# PARALLEL_ARM_PYTHON      the Python that has parallel_arm (default python3)
# PARALLEL_ARM_PMI         srun's --mpi: pmi2 for MPICH and the embedded MPI (default), or pmix
# PARALLEL_ARM_CHECKPOINT  a shared folder (default: one for this job, removed when it succeeds)
# PARALLEL_ARM_RESTARTS    how often to requeue at most (default 20)

[ -z "${PARALLEL_ARM_SETUP:-}" ] || source "$PARALLEL_ARM_SETUP" || exit 2
own_checkpoint="checkpoint-$SLURM_JOB_ID"

# --wait ends the other ranks if one is killed. --kill-on-bad-exit would too, but could also
# replace the exit code 75 by that of its own kill.
srun --mpi="${PARALLEL_ARM_PMI:-pmi2}" --kill-on-bad-exit=0 --wait=20 \
    "${PARALLEL_ARM_PYTHON:-python3}" -m parallel_arm \
    --checkpoint "${PARALLEL_ARM_CHECKPOINT:-$own_checkpoint}" "$@"
status=$?

if [ "$status" = 0 ]; then
    rm -rf -- "$own_checkpoint"
elif [ "$status" = 75 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt "${PARALLEL_ARM_RESTARTS:-20}" ]; then
    echo "Requeueing job $SLURM_JOB_ID, which resumes from its checkpoint."
    # Wait for Slurm to end this script. Its own exit could be taken for that of the next run.
    scontrol requeue "$SLURM_JOB_ID" && sleep 60
fi
exit "$status"
