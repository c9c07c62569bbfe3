#!/usr/bin/env bash
#SBATCH --job-name=parallel-arm
#SBATCH --requeue
#SBATCH --open-mode=append
#
# Mine, with checkpoints. Shortly before the time limit the job stops, requeues itself, and then
# resumes. Resources go before the script's name, and parallel-arm's arguments after it:
#
#   sbatch --nodes 4 --ntasks-per-node 32 --time 2:00:00 slurm/mine.sbatch sales.dat --rules out.csv
#
# PARALLEL_ARM_SETUP       a file to source first, which loads modules or activates an environment
# PARALLEL_ARM_PYTHON      the Python that has parallel_arm (default python3)
# PARALLEL_ARM_STAGE       in its place, a tar file of an environment that has bin/python; each
#                          node unpacks it in TMPDIR for the length of the run
# PARALLEL_ARM_PMI         srun's --mpi: pmi2 for MPICH and the embedded MPI (default), or pmix
# PARALLEL_ARM_CHECKPOINT  a shared folder (default: one for this job, removed when it succeeds);
#                          task N of a job array adds _N to the name
# PARALLEL_ARM_NOTICE      how many seconds before the limit to stop (default: a quarter of the
#                          limit, and at most 300)
# PARALLEL_ARM_RESTARTS    how often to requeue at most (default 20)

[ -z "${PARALLEL_ARM_SETUP:-}" ] || source "$PARALLEL_ARM_SETUP" || exit 2

fail() {
    echo "mine.sbatch: error: ${*:2}" >&2
    exit "$1"
}

# Print [[DAYS-]HOURS:]MINUTES:SECONDS as seconds. Fail on a word, such as UNLIMITED.
seconds() {
    [[ $1 =~ ^(([0-9]+)-)?(([0-9]+):)?([0-9]+):([0-9]+)$ ]] || return
    local part=("${BASH_REMATCH[@]}")
    echo $((((10#0${part[2]} * 24 + 10#0${part[4]}) * 60 + 10#${part[5]}) * 60 + 10#${part[6]}))
}

# sbatch --signal cannot do this: its notice is fixed, and may come a minute early, so a short job
# would be stopped as it starts. Slurm is asked again after each sleep, as a limit may be changed.
stop_before_the_limit() {
    local limit left notice pause
    trap 'kill $(jobs -p) 2>/dev/null; exit' TERM
    while true; do
        pause=60
        read -r limit left < <(squeue --noheader --jobs="$job" --format='%l %L')
        if limit=$(seconds "$limit") && left=$(seconds "$left"); then
            notice=${PARALLEL_ARM_NOTICE:-$((limit < 1200 ? limit / 4 : 300))}
            pause=$((left - notice))
            if ((pause <= 0)); then
                scancel --signal=USR1 "$job"
                pause=10
            fi
        fi
        sleep $((pause < 300 ? pause : 300)) &
        wait $!
    done
}

# List the finished work. A unit's name ends in that of its run, which is left out: the parts of an
# unfinished branch are mined again by the next run, and that is no progress.
saved_work() {
    ls -- "$checkpoint" 2>/dev/null | grep '\.zip$' | sed '/^unit-/s/-[^-]*$//' | sort -u
}

on_each_node() {
    srun --mpi=none --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" \
        --ntasks-per-node=1 "$@"
}

# The ranks run what is in the folder, so it must be new, and closed to other users.
stage() {
    staged=$(mktemp --dry-run --tmpdir parallel-arm.XXXXXXXXXX)
    trap unstage EXIT
    on_each_node sh -c 'mkdir -m 700 "$1" "$1/env" && tar -xf "$0" -C "$1/env"' "$1" "$staged" ||
        fail 2 "cannot unpack $1 in ${staged%/*} on every node. TMPDIR must be each node's own."
    python=$staged/env/bin/python
}

unstage() {
    [ -z "$staged" ] || on_each_node rm -rf -- "$staged"
    staged=
}

for setting in PARALLEL_ARM_NOTICE PARALLEL_ARM_RESTARTS; do
    [[ ${!setting:-0} =~ ^(0|[1-9][0-9]*)$ ]] ||
        fail 2 "$setting takes a whole number, not '${!setting}'."
done

# The last task of an array has the array's id as SLURM_JOB_ID, and that id means every task. The
# array's variables are the second choice, as a plain job inherits them from a task that submits it.
job=$(squeue --noheader --jobs="$SLURM_JOB_ID" --states=RUNNING --format='%A %i' |
    sed -n "s/^$SLURM_JOB_ID //p")
job=${job:-${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}}
id=${job%_*}
task=${job#"$id"}
restarts=${SLURM_RESTART_COUNT:-0}

named=${PARALLEL_ARM_CHECKPOINT:-}
arguments=()
while (($#)); do
    case $1 in
    --checkpoint=*) named=${1#*=} ;;
    --checkpoint) named=${2:-} && shift ;;
    --) break ;;
    *) arguments+=("$1") ;;
    esac
    shift
done
stem=${named:-checkpoint-$id}
checkpoint=${stem%/}$task

python=${PARALLEL_ARM_PYTHON:-python3} staged=
[ -z "${PARALLEL_ARM_STAGE:-}" ] || stage "$PARALLEL_ARM_STAGE"

# Job ids come round again, so the name alone does not show that this job made the folder.
mark=$checkpoint/.made-by-job
if [ -z "$named" ]; then
    if mkdir -- "$checkpoint" 2>/dev/null; then
        touch -- "$mark"
    elif [ "$restarts" = 0 ]; then
        rm -f -- "$mark"
    fi
fi

saved_before=$(saved_work)
stop_before_the_limit &
timer=$!
# --wait ends the other ranks if one is killed. --kill-on-bad-exit would too, but could also
# replace the exit code 75 by that of its own kill.
srun --mpi="${PARALLEL_ARM_PMI:-pmi2}" --kill-on-bad-exit=0 --wait=20 \
    "$python" -m parallel_arm \
    --checkpoint "$checkpoint" "${arguments[@]}" "$@"
status=$?
kill "$timer"
unstage # now, as a job that is being requeued can start no step

if [ "$status" = 0 ] && [ -z "$named" ] && [ -e "$mark" ]; then
    rm -rf -- "$checkpoint"
fi
[ "$status" = 75 ] || exit "$status"

resume="To resume, submit it again with PARALLEL_ARM_CHECKPOINT=$stem"
resume+=${task:+ and --array=${task#_}}
if [ -z "$(comm -13 <(echo "$saved_before") <(saved_work))" ]; then
    fail 75 "job $job saved nothing new in $checkpoint in $SECONDS s, so it is not requeued." \
        "Reading the input and mining one branch, or writing results to a pipe, takes longer" \
        "than that. Give it a longer --time, more ranks or a higher support. $resume."
elif ((restarts >= ${PARALLEL_ARM_RESTARTS:-20})); then
    fail 75 "job $job is unfinished after $restarts requeue(s), the most that" \
        "PARALLEL_ARM_RESTARTS allows. $resume."
fi
echo "Requeueing job $job, which resumes from its checkpoint."
scontrol requeue "$job" || fail 75 "Slurm would not requeue job $job. $resume."
# Wait for Slurm to end this script. Its own exit could be taken for that of the next run.
sleep 60
exit "$status"
