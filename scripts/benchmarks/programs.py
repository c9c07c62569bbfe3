"""How to run parallel-arm and each peer on a workload, and how to time a process."""

import importlib.util
import os
import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.workloads import Workload
from parallel_arm.runtime.launcher import local_command

_TARGET_LETTERS = {"all": "s", "closed": "c", "maximal": "m", "rules": "r"}


class Timing(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str
    refused: bool


def timed(command: list[str], timeout: float = 3600, refusals: bool = False) -> Timing | None:
    """Run a process. Return None if it runs out of time, or fails other than by allowed refusal."""
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        alarm = threading.Timer(timeout, process.terminate)
        alarm.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        alarm.cancel()
        output.seek(0)
        text = output.read().decode(errors="replace")
    # LCM 3 ends without setting its exit code.
    refused = bool(status) and not Path(command[0]).name.startswith("fim_")
    failed = os.WIFSIGNALED(status) or seconds >= timeout or (refused and not refusals)
    # A child's peak starts from its parent's, so a lower one cannot be seen.
    visible = usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return None if failed else Timing(seconds, usage.ru_maxrss * 1024 * visible, text, refused)


def nowhere(link: Path) -> str:
    """Return the name of an output whose ending chooses a format, and whose bytes are dropped."""
    if not link.exists():
        link.symlink_to(os.devnull)
    return str(link)


def ours(work: Workload, data: Path, out: str, ranks: int, strategy: str, stats: Path) -> list[str]:
    out = nowhere(stats.with_name("NULL.parquet")) if work.to_parquet else out
    arguments = [
        str(data),
        "--min-count",
        str(work.min_count),
        "--strategy",
        strategy,
        "--stats",
        str(stats),
    ]
    if work.target == "rules":
        arguments += ["--confidence", "80%", "--max-consequent", "1", "--rules", out]
    else:
        arguments += ["--target", work.target, "--itemsets", out]
    if ranks == 1:
        return [sys.executable, "-m", "parallel_arm", *arguments]
    return local_command(ranks, "parallel_arm", arguments)[0]


def results_in(record: dict[str, Any], work: Workload) -> int:
    return int(record["rules" if work.target == "rules" else "itemsets"])


def peers(work: Workload, data: Path, out: str, folder: Path | None) -> dict[str, list[str]]:
    """Return the command of each peer that is at hand and can do the work."""
    letter, count = _TARGET_LETTERS[work.target], str(work.min_count)
    borgelt = [f"-t{letter}", f"-s-{count}", "-v (%a)"]
    borgelt += ["-o", "-m2", "-c80", "-v (%a, %c)"] if work.target == "rules" else []
    commands = {name: [name, *borgelt, str(data), out] for name in ("eclat", "fpgrowth")}
    if work.target in ("all", "closed"):
        commands["LCM 3"] = [f"fim_{work.target}", str(data), count, out]
    if work.target != "rules":
        commands["LCM 5"] = ["lcm", f"{letter.replace('s', 'f').upper()}f", str(data), count, out]
    if work.target == "maximal" and not work.to_file:
        commands["FPmax*"] = ["fpmax", count, str(data)]
    if work.target == "all":
        commands |= {name: [name.lower(), str(data), count, out] for name in ("ShaFEM", "freqmine")}
    if work.target == "closed" and not work.to_file:  # each of its threads has a file
        commands["pLCM++"] = ["plcm", str(data), count, out]
    # The likely winner goes first, so that the others are stopped early.
    likely = ("eclat", "LCM 3", "fpgrowth") if ".D" in work.data else ("LCM 3", "fpgrowth")
    order = dict.fromkeys(["ShaFEM", *likely, *commands])
    commands = {name: commands[name] for name in order if name in commands}
    found = {
        name: [str(folder / program), *rest]
        for name, (program, *rest) in commands.items()
        if folder and (folder / program).exists()
    }
    if not found and work.to_file and importlib.util.find_spec("fim"):
        script = Path(__file__).with_name("pyfim_peer.py")
        found["pyfim"] = [sys.executable, str(script), letter, count, str(data), out]
    return found


def reported_results(peer: str, output: str) -> set[int]:
    """Return what a peer's messages may mean by its number of results.

    LCM adds the empty set, and so do Borgelt's programs if some item is in every basket.
    """
    if peer == "FPmax*":  # which can only print its sets
        numbers = [output.count("\n")]
    elif peer in ("ShaFEM", "pLCM++"):
        numbers = [int(re.findall(r'(?:frequent p|outputtedP)atterns"?: ?(\d+)', output)[-1])]
    elif peer.startswith(("LCM", "freqmine")):
        numbers = [int(line) for line in output.splitlines() if line.isdigit()]
    else:
        numbers = [int(re.findall(r"\[(\d+) (?:set|rule)", output)[-1])]
    return {total - empty for total in (numbers[0], sum(numbers)) for empty in (0, 1)}
