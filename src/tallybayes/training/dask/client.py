"""Getting a Dask client: the user's own, one for an address, or one for workers that are started here."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from tallybayes.errors import TallyError, quote

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 10


@contextmanager
def connect(distributed: ModuleType, cluster: object, n_workers: int) -> Iterator[Any]:
    """Yield a client. One that the user made is left open, and any other is closed."""
    if isinstance(cluster, distributed.Client):
        if cluster.status != "running":
            raise TallyError("the cluster's client is closed; make a new one")
        yield cluster
    elif not isinstance(cluster, str):
        raise TallyError(
            f"the cluster is a scheduler's address, 'local' or a Dask Client, not {cluster!r:.60}"
        )
    elif cluster == "local":
        with (
            _start_local_cluster(distributed, n_workers) as local,
            distributed.Client(local, set_as_default=False) as client,
        ):
            yield client
    else:
        with _connect_to_address(distributed, cluster) as client:
            yield client


def _start_local_cluster(distributed: ModuleType, n_workers: int) -> Any:
    try:
        return distributed.LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            processes=True,
            host=_LOOPBACK,
            protocol="tcp://",
            dashboard_address=None,
            scheduler_kwargs={
                "dashboard_address": f"{_LOOPBACK}:0"
            },  # It serves HTTP even with no dashboard.
            memory_limit=0,  # The last sum needs more than one worker's even share of the memory.
            silence_logs=logging.CRITICAL,
        )
    except RuntimeError as error:
        raise TallyError(
            f"cannot start local workers ({error}). Each imports the main script, so a script must "
            'train under `if __name__ == "__main__":`'
        ) from error


def _connect_to_address(distributed: ModuleType, address: str) -> Any:
    try:
        host_and_port = distributed.comm.get_address_host_port(address)
        # Dask would go on trying a closed port until its time was up, so the port is tried first.
        socket.create_connection(host_and_port, _CONNECT_SECONDS / 2).close()
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, OverflowError, NotImplementedError) as error:
        raise TallyError(
            f"{quote(address)} is not a cluster's address; give one such as tcp://host:8786, or 'local'"
        ) from error
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise TallyError(
            f"cannot reach a Dask scheduler at {quote(address)}: {cause}. "
            "Start one with `dask scheduler`, or use --cluster local"
        ) from error
