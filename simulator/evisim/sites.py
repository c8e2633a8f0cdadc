"""The throwaway site of a simulation, which keeps simulated readings out of every real one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from evinet.site.folder import Site


@contextmanager
def throwaway_site(seed: int | None, name: str = "simulation") -> Iterator[Site]:
    """A site that is deleted when the block ends. Its secret follows from `seed`, or is random for None."""
    secret = None if seed is None else sha256(str(seed).encode()).digest()
    with (
        TemporaryDirectory(prefix="evinet-") as folder,
        closing(Site.open(Path(folder) / name, name=name, secret=secret)) as site,
    ):
        yield site
