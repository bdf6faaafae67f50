"""A real one-node Slurm, with its own munge key, that listens on loopback alone."""

import contextlib
import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from release_support import wait_until

SEARCH = os.environ.get("PATH", "") + ":/usr/sbin"
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "squeue", "scancel", "sinfo")

# The node claims more cores than it may have, so that shards run side by side.
CONFIGURATION = """ClusterName=kbake
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={dir}/munge.socket
StateSaveLocation={dir}/state
SlurmdSpoolDir={dir}/spool
SlurmctldPidFile={dir}/slurmctld.pid
SlurmdPidFile={dir}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4
PartitionName=main Nodes=node Default=YES
PartitionName=build Nodes=node
"""


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return one.getsockname()[1], other.getsockname()[1]


def loopback_host():
    """The daemons bind to the address of the host's name. Gives a name on loopback, and words that set it."""
    with contextlib.suppress(OSError):
        if socket.gethostbyname(socket.gethostname()) == "127.0.0.1":
            return socket.gethostname().split(".")[0], []
    rename = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]
    if (
        shutil.which("unshare")
        and subprocess.run([*rename, "true"], capture_output=True, check=False).returncode == 0
    ):
        return "localhost", rename
    pytest.skip("Slurm cannot be kept to loopback: the host's name is not 127.0.0.1, and cannot be changed")


def listening_addresses(ports):
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    listening = [row[1].split(":") for row in rows if row[3] == "0A"]
    return [
        ipaddress.ip_address(socket.ntohl(int(host, 16)))
        for host, port in listening
        if int(port, 16) in ports
    ]


class Cluster:
    def __init__(self, folder):
        self.dir = Path(folder)
        self.env = {"SLURM_CONF": str(self.dir / "slurm.conf")}

    def ask(self, *words):
        result = subprocess.run(
            words, env={**os.environ, **self.env}, capture_output=True, text=True, check=False
        )
        return result.stdout.split()

    def start(self, stack, *words):
        log = stack.enter_context((self.dir / "log").open("a"))
        env = {**os.environ, **self.env, "PATH": SEARCH}
        process = stack.enter_context(subprocess.Popen(words, env=env, stdout=log, stderr=log, cwd=self.dir))
        stack.callback(process.terminate)

    def drain(self):
        self.ask("scancel", "--me")
        wait_until(lambda: not self.ask("squeue", "--noheader"))


@contextlib.contextmanager
def local_slurm():
    for name in PROGRAMS:
        if not shutil.which(name, path=SEARCH):
            pytest.skip(f"{name} is not installed")
    host, rename = loopback_host()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        cluster, ports = Cluster(folder), free_ports()
        cluster.dir.chmod(0o755)  # munged demands it of its socket's folder
        (cluster.dir / "munge.key").touch(0o600)
        (cluster.dir / "munge.key").write_bytes(os.urandom(128))
        (cluster.dir / "slurm.conf").write_text(
            CONFIGURATION.format(host=host, ports=ports, user=getpass.getuser(), dir=folder)
        )
        for name in ("state", "spool"):
            (cluster.dir / name).mkdir()
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        try:
            cluster.start(stack, "munged", "--foreground", f"--socket={folder}/munge.socket", *files)
            wait_until((cluster.dir / "munge.socket").exists)
            cluster.start(stack, *rename, "slurmctld", "-D")
            cluster.start(stack, *rename, "slurmd", "-D", "-N", "node")
            wait_until(lambda: cluster.ask("sinfo", "--noheader", "--format=%t") == ["idle"], 60)
        except AssertionError:
            pytest.fail("Slurm did not start:\n" + (cluster.dir / "log").read_text())
        assert [str(each) for each in listening_addresses(ports)] == ["127.0.0.1"] * 2
        stack.callback(cluster.drain)
        yield cluster
