#!/usr/bin/env bash
#SBATCH --job-name=parallel-arm-sweep
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
#SBATCH --open-mode=append
#
# Run a scaling experiment inside one allocation, on 1, 2, 4... of its tasks. Submit it from the
# checkout, and submit it again to resume. The arguments are those of scripts/experiment.py:
#
#   sbatch --nodes 32 --exclusive slurm/sweep.sbatch speedup results/speedup
#   sbatch --nodes 32 --exclusive slurm/sweep.sbatch scaleup results/scaleup
#   sbatch --nodes 32 --exclusive slurm/sweep.sbatch sizeup results/sizeup
#
# PARALLEL_ARM_SETUP, PARALLEL_ARM_PYTHON and PARALLEL_ARM_PMI are as in mine.sbatch.
# PARALLEL_ARM_CHECKOUT is the checkout, if the job is submitted from elsewhere.

[ -z "${PARALLEL_ARM_SETUP:-}" ] || source "$PARALLEL_ARM_SETUP" || exit 2
exec "${PARALLEL_ARM_PYTHON:-python3}" "${PARALLEL_ARM_CHECKOUT:-.}/scripts/experiment.py" \
    --launcher srun --up-to "$SLURM_NTASKS" "$@"
