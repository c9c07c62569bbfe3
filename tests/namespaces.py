"""Test hosts on one machine, each with its own name, address, processes, /dev/shm and disk.

Every host is a set of Linux namespaces. A further one holds the bridge between them and runs
mpiexec, so nothing touches the machine's own network. They share all other folders.
"""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import support

TIMEOUT = 60
_NETWORK = "10.77.0"
_REQUEST = (
    "import sys, urllib.request as web; opener = web.build_opener(web.ProxyHandler({})); "
    "sys.stdout.buffer.write(opener.open(web.Request(sys.argv[2], method=sys.argv[1])).read())"
)
_HYDRA = Path(sys.executable).with_name("mpiexec.hydra")


class Namespaces:
    """They last while their first process reads its input, so they cannot outlive the tests."""

    def __init__(self, setup):
        kinds = "--net", "--uts", "--ipc", "--mount", "--pid"
        self._holder = subprocess.Popen(
            ["unshare", *kinds, "--fork", "--mount-proc", "sh", "-ec",
             f"mount -t sysfs none /sys; ip link set lo up; {setup}; echo ready; read _"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        )  # fmt: skip
        said = self._holder.stdout.readline()
        assert said == "ready\n", said
        self.pid = int(subprocess.check_output(["pgrep", "--parent", str(self._holder.pid)]))
        self.enter = ["nsenter", f"--target={self.pid}", *kinds]

    def ip(self, *commands):
        words = ["nsenter", f"--target={self.pid}", "--net", "ip", "-batch", "-"]
        subprocess.run(words, input="\n".join(commands), text=True, check=True)

    def end(self):
        """Kill every process inside."""
        if self._holder.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
            self._holder.communicate(timeout=TIMEOUT)


class Hosts:
    """Hosts numbered from 0. `local` is a folder on each one's own disk; see it with `disk`."""

    def __init__(self, folder):
        self.local = folder / "local"
        self.local.mkdir()
        self._folder = folder
        self._hosts = {}
        self._switch = Namespaces("ip link add br0 up type bridge")
        self._switch.ip(f"address add {_NETWORK}.254/24 dev br0")
        self._shell = folder / "remote-shell"
        self._shell.write_text(
            '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\n'  # the options are for ssh
            f'host=$1; shift; exec $(cat "{folder}/$host") sh -c "$*"\n'
        )
        self._shell.chmod(0o755)

    def add(self, number):
        self.disk(number).mkdir()
        host = self._hosts[number] = Namespaces(
            f"hostname host{number}; mount -t tmpfs none /dev/shm; "
            f"mount --bind {self.disk(number)} {self.local}"
        )
        self._switch.ip(
            f"link add port{number} type veth peer name eth0 netns {host.pid}",
            f"link set port{number} master br0 up",
        )
        host.ip(f"address add {_address(number)}/24 dev eth0", "link set eth0 up")
        (self._folder / _address(number)).write_text(" ".join(host.enter))

    def disk(self, number):
        return self._folder / f"disk{number}"

    def lose(self, number):
        """Kill all that runs on a host, and remove it.

        Its connections are reset.
        """
        self._hosts.pop(number).end()

    def cut(self, number):
        """Drop all that a host sends or is sent, and tell nobody."""
        self._switch.ip(f"link set port{number} nomaster")

    @contextmanager
    def bucket(self, folder):
        """Mount one S3 bucket on all hosts with s3fs. Yield a function that downloads a file."""
        if not (shutil.which("s3fs") and os.path.exists("/dev/fuse")):
            pytest.skip("an S3 mount needs s3fs and FUSE")
        address, inside = f"{_NETWORK}.254", ["nsenter", f"--target={self._switch.pid}", "--net"]
        url, keys = f"http://{address}:9000", {"AWSACCESSKEYID": "a", "AWSSECRETACCESSKEY": "b"}

        def request(method, name=""):
            words = [sys.executable, "-c", _REQUEST, method, f"{url}/results/{name}"]
            return support.execute([*inside, *words])

        folder.mkdir()
        server = [sys.executable, "-m", "moto.server", "-H", address, "-p", "9000"]
        with subprocess.Popen([*inside, *server], stderr=subprocess.DEVNULL) as process:
            try:
                support.wait_until(lambda: request("PUT").returncode == 0)
                for host in self._hosts.values():
                    options = f"url={url},use_path_request_style,default_acl=public-read"
                    words = [*host.enter, "s3fs", "results", folder, "-o", options]
                    subprocess.run(words, env=os.environ | keys, check=True, timeout=TIMEOUT)
                yield lambda name: request("GET", name).stdout
            finally:
                process.kill()

    def bytes_received(self, number):
        lines = Path(f"/proc/{self._hosts[number].pid}/net/dev").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if "eth0:" in line)

    def command(self, *arguments, ranks_each=1):
        """Return the words that run the program on the hosts that are left, in their order."""
        places = ",".join(f"{_address(number)}:{ranks_each}" for number in self._hosts)
        return [
            "nsenter", f"--target={self._switch.pid}", "--net",
            "timeout", "--signal=KILL", str(TIMEOUT),
            str(_HYDRA), "-launcher", "ssh", "-launcher-exec", str(self._shell), "-iface", "br0",
            "-hosts", places, "-n", str(len(self._hosts) * ranks_each),
            "-genv", "UCX_TLS", "tcp,self", "-genv", "UCX_NET_DEVICES", "eth0",
            "-genv", "TMPDIR", str(self.local), *support.command(*arguments),
        ]  # fmt: skip

    def run(self, *arguments, ranks_each=1, code=0, **options):
        done = support.execute(self.command(*arguments, ranks_each=ranks_each), **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def close(self):
        for namespaces in (*self._hosts.values(), self._switch):
            namespaces.end()


def _address(number):
    return f"{_NETWORK}.{number + 1}"


@contextmanager
def started(folder, count=3):
    """Yield `count` hosts, whose disks are in `folder`, or skip the test where none can be made."""
    if os.geteuid() != 0:
        pytest.skip("test hosts are network namespaces, which only root can make")
    if missing := [t for t in ("ip", "nsenter", "pgrep", "unshare", _HYDRA) if not shutil.which(t)]:
        pytest.skip(f"test hosts need {missing[0]}")
    hosts = Hosts(folder)
    try:
        for number in range(count):
            hosts.add(number)
        yield hosts
    finally:
        hosts.close()
