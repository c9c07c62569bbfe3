import os
import time
from contextlib import closing

import numpy as np
import pytest

from parallel_arm.errors import InputError, LimitError, Restart, TimeUp
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.comm.stealing import claimed
from parallel_arm.runtime.comm.transport import Transport

pytestmark = pytest.mark.mpi
SIZES = [0, 1, 5, 1000]


@pytest.fixture(params=["16", "1000000"], ids=["chunked", "whole"])
def comm(request, monkeypatch):
    from mpi4py import MPI

    monkeypatch.setenv("PARALLEL_ARM_MESSAGE_BYTES", request.param)
    with closing(Comm(MPI.COMM_WORLD)) as comm:
        yield comm


@pytest.mark.parametrize("size", SIZES)
def test_reductions_and_broadcasts(comm, size):
    values = np.arange(size)
    assert (comm.allreduce(values + comm.rank) == comm.size * values + sum(range(comm.size))).all()
    assert (comm.allreduce(values + comm.rank, largest=True) == values + comm.size - 1).all()
    assert (comm.bcast_array(values + comm.rank) == values).all()
    assert comm.bcast("x" * size + str(comm.rank)) == "x" * size + "0"


@pytest.mark.parametrize("size", SIZES)
def test_exchanges(comm, size):
    ranks = range(comm.size)
    incoming = comm.alltoall_arrays([np.full(size * to, comm.rank) for to in ranks])
    assert [part.tolist() for part in incoming] == [[rank] * size * comm.rank for rank in ranks]
    assert comm.allgather([comm.rank] * size) == [[rank] * size for rank in ranks]
    assert comm.gather(comm.rank) == (list(ranks) if comm.is_root else [])
    own, expected = np.full(size * comm.rank, comm.rank), [[rank] * size * rank for rank in ranks]
    assert [part.tolist() for part in comm.allgather_arrays(own)] == expected
    assert [part.tolist() for part in comm.gather_arrays(own)] == expected * comm.is_root
    assert comm.exscan(size + comm.rank) == tuple(
        sum(size + rank for rank in range(end)) for end in (comm.rank, comm.size)
    )
    blocks = [block.tolist() for block in comm.ring(np.full(size * comm.rank, comm.rank))]
    assert sorted(blocks) == sorted([rank] * size * rank for rank in ranks)


def test_an_error_on_one_rank_is_raised_on_all(comm):
    with pytest.raises(InputError, match="the last"), comm.together():
        if comm.rank == comm.size - 1:
            raise InputError("the last rank failed")
        comm.allreduce(np.ones(3))
    assert comm.sum(1) == comm.size


@pytest.mark.mpi(min_size=2)
def test_a_rank_without_room_for_its_messages_leaves_no_rank_waiting(comm, monkeypatch):
    def no_room(size, dtype):
        monkeypatch.undo()
        raise MemoryError("no room")

    if comm.rank == 1:
        monkeypatch.setattr("parallel_arm.runtime.comm.transport.aligned", no_room)
    with pytest.raises(LimitError, match="refused more memory"), comm.together():
        comm.alltoall_arrays([np.zeros(1 << 17)] * comm.size)
    assert comm.sum(1) == comm.size


def test_a_bug_inside_a_ring_leaves_no_rank_waiting(comm, monkeypatch):
    post, requests = Transport.post, []

    def noted_post(*arguments):
        requests.extend(started := post(*arguments))
        return started

    monkeypatch.setattr(Transport, "post", noted_post)
    with (
        pytest.raises((ZeroDivisionError, RuntimeError), match="division"),
        comm.together(),
        closing(comm.ring(np.ones(100))) as blocks,
    ):
        for block in blocks:
            block.size / comm.rank
    assert not any(requests)  # a finished request is null
    assert comm.sum(1) == comm.size


@pytest.mark.mpi(min_size=2)
def test_a_real_error_outranks_a_restart(comm):
    with pytest.raises(InputError), comm.together(), comm.attempt(Restart):
        raise Restart() if comm.is_root else InputError()


@pytest.mark.mpi(min_size=2)
def test_an_error_is_survived_only_if_all_ranks_are_in_the_attempt(comm):
    with comm.attempt(LimitError) as attempt, comm.attempt(Restart):
        raise LimitError("inside") if comm.rank == 1 else Restart()
    assert str(attempt.error) == "inside"
    with pytest.raises(LimitError, match="outside"), comm.together():
        if comm.rank == 1:
            raise LimitError("outside")
        with comm.attempt(LimitError):
            comm.barrier()
    assert comm.sum(1) == comm.size


@pytest.mark.mpi(min_size=2)
def test_what_strikes_during_the_last_roll_call_is_raised_on_all(world, comm):
    def strike():
        comm.roll_call.duties.clear()
        world.send(None, 0)
        raise InputError("late")

    with pytest.raises(InputError, match="late"), comm.together():
        comm.roll_call.duties += [strike] * (comm.rank == 1)
        if comm.is_root:
            with comm.pace.exchange():
                world.recv(source=1)


def test_a_deadline_outlasts_a_restart(comm):
    with comm.attempt(LimitError, 0.05) as attempt:
        with comm.attempt(Restart):
            raise Restart
        for _ in range(10_000):
            time.sleep(0.001)
            comm.poll()
    assert isinstance(attempt.error, TimeUp) and comm.sum(1) == comm.size


@pytest.mark.parametrize("most", [1, 3, 1000])
def test_every_task_is_claimed_once_and_by_every_rank(comm, most):
    def export(tasks):
        assert len(tasks) <= most
        return [
            (number, np.ones(3000 if os.environ["PARALLEL_ARM_MESSAGE_BYTES"] != "16" else 3))
            for number, _ in tasks
        ]

    tasks = [(number, None) for number in range(60 * comm.is_root)]
    with claimed(comm, tasks, export, load=lambda task: 1 / most) as own:
        done = [spin(0.004) or number for number, _ in own]
    everyone = comm.allgather(done)
    assert sorted(number for part in everyone for number in part) == list(range(60))
    assert sum(map(bool, everyone)) > 1


@pytest.mark.mpi(min_size=3)
def test_a_poll_during_an_export_begins_no_other(comm):
    exporting = []

    def export(tasks):
        assert not exporting
        exporting.append(tasks)
        for _ in range(20):  # in which time the other thieves ask too
            time.sleep(0.005)
            comm.poll()
        return exporting.pop()

    with comm.together(), claimed(comm, range(200 * comm.is_root), export) as own:
        done = [spin(0.001) or number for number in own]
    assert comm.sum(len(done)) == 200


def test_a_rank_keeps_the_tasks_that_are_not_worth_their_export(comm):
    with claimed(comm, range(30 * comm.is_root), kept=lambda: 30) as own:
        done = [spin(0.002) or number for number in own]
    assert len(done) == 30 * comm.is_root


@pytest.mark.parametrize("where", ["task", "export"])
def test_a_failure_among_thieves_leaves_no_rank_waiting_and_no_message(comm, where):
    def fail(*tasks):
        raise Restart

    for _ in range(2):
        with (
            pytest.raises(Restart),
            comm.together(),
            claimed(comm, range(10**4 * comm.is_root), fail if where == "export" else None) as own,
        ):
            for number in own:
                spin(0.001) if number != 10 else fail()
    with claimed(comm, [comm.rank]) as own:
        done = list(own)
    assert comm.sum(len(done)) == comm.size


def test_ranks_that_share_a_core_take_turns(comm):
    if not comm.crowded:
        pytest.skip("every rank has a core")
    comm.barrier()
    began = time.monotonic()
    spin(0.03)
    spans = comm.allgather((began, time.monotonic()))
    at_once = max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)
    assert at_once <= os.cpu_count()


def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass
