"""Redis with TLS, behind Sentinel and as a cluster."""

from datetime import timedelta

import trustme
from rq import Callback

from support import jobs
from support.servers import free_port
from support.waiting import wait_for


def assert_runs_jobs(rig):
    soon = timedelta(milliseconds=50)
    plain = rig.queue.enqueue_in(soon, jobs.note, "plain")
    rich = rig.queue.enqueue_in(soon, jobs.note, "rich", on_success=Callback(jobs.on_success))
    rig.wait_status("finished", plain, rich)


class Authority:
    """A private CA. `client` holds the options for the test's own clients, which check no name."""

    def __init__(self, folder):
        self._ca, self._folder = trustme.CA(), folder
        self.file = str(folder / "ca.pem")
        self._ca.cert_pem.write_to_path(self.file)
        self.client = {"ssl": True, "ssl_ca_certs": self.file, "ssl_check_hostname": False}

    def config(self, name="127.0.0.1"):
        """The lines that give a Redis TLS, with a certificate for `name` alone."""
        pem = self._folder / f"{name}.pem"
        self._ca.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(pem)
        files = [f"tls-ca-cert-file {self.file}", f"tls-cert-file {pem}", f"tls-key-file {pem}"]
        between_servers = ["tls-replication yes", "tls-cluster yes"]
        return ["port 0", "tls-port {port}", "tls-auth-clients no", *between_servers, *files]


def start_replica(rig, master, *config, **client_options):
    master.client.config_set("repl-diskless-sync-delay", 0)
    replica = rig.start_redis(*config, f"replicaof 127.0.0.1 {master.port}", **client_options)
    wait_for(lambda: replica.client.info()["master_link_status"] == "up")
    return replica


def start_sentinel(rig, master_port, *config, replicas=0, **client_options):
    """Returns once it knows its master, by the default name, and that many replicas."""
    watch = f"sentinel monitor mymaster 127.0.0.1 {master_port} 1"
    sentinel = rig.start_redis(watch, *config, flags=["--sentinel"], **client_options)

    def links():
        return [replica["master-link-status"] for replica in sentinel.client.sentinel_slaves("mymaster")]

    wait_for(lambda: links() == ["ok"] * replicas)
    return sentinel


def start_cluster_node(rig, *config, **client_options):
    bus_port = free_port()
    cluster = ["cluster-enabled yes", f"cluster-port {bus_port}", "repl-diskless-sync-delay 0"]
    node = rig.start_redis(*cluster, "cluster-node-timeout 3000", *config, **client_options)
    node.bus_port, node.cluster = bus_port, lambda *args: node.client.execute_command("CLUSTER", *args)
    return node


def form_cluster(seed, owner, *others):
    """`owner` gets the slot of the prefix {shop}, and `seed` all the rest."""
    slot = seed.cluster("KEYSLOT", "{shop}")
    owner.cluster("ADDSLOTS", slot)
    seed.cluster("ADDSLOTSRANGE", 0, slot - 1, slot + 1, 16383)
    for node in (owner, *others):
        node.cluster("MEET", "127.0.0.1", seed.port, seed.bus_port)
    wait_for(lambda: all(b"cluster_state:ok" in node.cluster("INFO") for node in (seed, owner, *others)))
