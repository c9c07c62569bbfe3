"""Read every rank's share of some files. Everything here is collective."""

from collections.abc import Callable, Iterable
from itertools import pairwise

from parallel_arm.errors import InputError, LimitError, Restart
from parallel_arm.readers.files import FilePlan, FileReader
from parallel_arm.readers.records import Plan, Records
from parallel_arm.readers.sources import Share, Visible, share_out
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.comm.stealing import claimed

Blocks = Iterable[tuple[Records, Plan]]
Consume = Callable[[Blocks], object]

_TELLING_BYTES = 4096
_LEAST_CLAIM_BYTES, _CLAIMS_A_RANK = 1 << 20, 48
_FEWEST_CLAIMS = 4


def input_name(comm: Comm, files: Visible) -> str:
    """Name the input in a message."""
    number = comm.sum(len(files.led_by(comm.rank)))
    return comm.bcast(files.all[0].name if number == 1 and files.all else f"{number:,} files")


def kinds_of(comm: Comm, files: Visible) -> set[str]:
    """Return the containers that any rank's files are in."""
    return set().union(*comm.allgather({source.kind for source in files.led_by(comm.rank)}))


def plan_first(comm: Comm, reader: FileReader, files: Visible) -> FilePlan:
    """Plan the first file that is large enough to tell, which sets the pattern for the others."""
    sources = sorted(files.led_by(comm.rank), key=lambda s: -min(s.size, _TELLING_BYTES))
    plans = comm.gather(next(filter(None, map(reader.plan, sources)), None))
    rank, first = comm.bcast(next(((r, plan) for r, plan in enumerate(plans) if plan), (0, None)))
    if first is None:
        raise InputError(f"{input_name(comm, files)}: the input is empty.")
    # Another node's file may have the same name.
    reader.first = (
        first if rank in files.peers else first._replace(name=f"rank {rank}'s {first.name}")
    )
    return first


def read_shares(
    comm: Comm, reader: FileReader, files: Visible, consume: Consume, is_dynamic: bool = False
) -> bool:
    """Give this rank's records to `consume`, perhaps again and again. Say if they were claimed.

    A share is read on the guess that its first line begins a record. The guess is wrong where a
    quoted cell spans that line. The share before then ends elsewhere, and this one is read again
    from there. So an error counts only once all guesses before it held.
    """
    splittable = list(map(reader.splittable, files.shared))
    shares = share_out(files.shared, splittable, len(files.peers))[files.peers.index(comm.rank)]
    taken = None
    if is_dynamic and comm.size > 1 and not comm.sum(len(files.own)):
        taken = _read_claims(comm, reader, files, shares, consume)
    shares = shares + [Share(s, 0, s.size) for s in files.own] if taken is None else taken
    starts: dict[Share, int] = {}
    is_stale, failure = taken is None, None
    while True:
        if is_stale:
            failure = None
            reader.start_over()
            try:
                consume(b for share in shares for b in reader.read(share, starts.get(share)))
            except (InputError, LimitError) as error:
                failure = error
        node = files.peers[0]
        cuts = {(node, s.source.name, s.stop): at for s, at in reader.overran.items()}
        cuts = {
            cut: at for part in comm.allgather(cuts or None) for cut, at in (part or {}).items()
        }
        starts = {
            s: cuts.get((node, s.source.name, s.start), line)
            for s, (line, _) in reader.began.items()
        }
        is_stale = any(reader.began[share][1] != at for share, at in starts.items())
        if not comm.sum(is_stale):
            break
    if failure:
        raise failure
    for source in files.led_by(comm.rank):
        if not source.size:  # it is in no share, but may have been about to be written
            source.check_unchanged()
    # A file that cannot be cut says nothing of its reader's speed.
    return taken is not None and not comm.sum(not all(splittable))


def _read_claims(
    comm: Comm, reader: FileReader, files: Visible, shares: list[Share], consume: Consume
) -> list[Share] | None:
    """Read in small shares, which ranks that come free steal. Return those that this rank read.

    Return None if the input is too small for that, or if any rank meets an error. Its guess may
    have been wrong, which fixed shares can tell.
    """
    size = sum(share.stop - share.start for share in shares)
    if not comm.sum(size >= _FEWEST_CLAIMS * _LEAST_CLAIM_BYTES):
        return None
    step = max(size // _CLAIMS_A_RANK, _LEAST_CLAIM_BYTES)
    numbers = {s: n for n, s in enumerate(files.shared)}
    own = [
        (numbers[source], *cut)
        for source, start, stop in shares
        for cut in pairwise(
            [*range(start, stop, step if reader.splittable(source) else stop), stop]
        )
    ]
    taken: dict[tuple[int, int, int], Share] = {}

    def blocks(claims: Iterable[tuple[int, int, int]]) -> Blocks:
        ends: dict[tuple[int, int], int | None] = {}
        for number, start, stop in claims:
            share = taken[number, start, stop] = Share(files.shared[number], start, stop)
            yield from reader.read(share, ends.get((number, start)))
            ends[number, stop] = reader.overran.get(share)

    with comm.attempt(Restart) as attempt, claimed(comm, own, peers=files.peers) as claims:
        try:
            consume(blocks(claims))
        except (InputError, LimitError):
            raise Restart from None
    return None if attempt.error else [taken[claim] for claim in sorted(taken)]
