"""Connecting to a Ray cluster, or starting a local one that talks to nobody."""

import logging
import os
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from twostep.base.errors import blaming

LOCAL = "local"


@contextmanager
def connected(address: str) -> Iterator[Any]:
    if address == LOCAL:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray on loopback
    import ray
    import ray.data

    with TemporaryDirectory(prefix="twostep-ray-") as scratch:
        quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        with blaming(f"Ray at {address}", "cannot connect"):
            if address == LOCAL:
                with _no_cloud_lookup(scratch):
                    ray.init(LOCAL, include_dashboard=False, **quiet)
            else:
                ray.init(address, **quiet)
        try:
            yield ray
        finally:
            ray.shutdown()


@contextmanager
def _no_cloud_lookup(scratch: str) -> Iterator[None]:
    """Make `scratch` the home folder while Ray starts.

    Even with usage statistics off, a starting Ray asks the cloud providers' metadata addresses who hosts
    it, unless its home folder holds a cluster file.
    """
    home = str(Path.home())
    Path(scratch, "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=scratch)
    try:
        yield
    finally:
        os.environ["HOME"] = home
