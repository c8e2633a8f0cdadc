"""Finding MicroPython, Mosquitto and PostgreSQL: on PATH, or else installed once from conda-forge."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from platformdirs import user_cache_path

from evinet.errors import EvinetError, MissingExtraError, import_extra

_PACKAGES = {
    "micropython": "micropython 1.29.*",
    "mosquitto": "mosquitto >=2",
    "mosquitto_passwd": "mosquitto >=2",
    "initdb": "postgresql >=15",
    "postgres": "postgresql >=15",
}


def find_program(name: str) -> Path:
    """Return the path of `name`, installing its package into the user's cache if PATH has none."""
    if found := shutil.which(name):
        return Path(found)
    spec = _PACKAGES[name]
    prefix = user_cache_path("evinet") / spec.split()[0]
    if not (prefix / "installed").exists():
        try:
            _install(spec, prefix)
        except MissingExtraError:
            raise MissingExtraError(
                f"{name} is not on PATH. Put it there, or let evinet fetch it: "
                'in evinet\'s folder, run pip install ".[programs]"'
            ) from None
    found = shutil.which(name, path=os.pathsep.join([str(prefix / "bin"), str(prefix / "sbin")]))
    if not found:
        raise EvinetError(f"{name} is missing from {prefix}; delete that folder, or put {name} on PATH")
    return Path(found)


def _install(spec: str, prefix: Path) -> None:
    rattler = import_extra("rattler", "programs")

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, show_progress=False)

    print(f"Installing {spec} from conda-forge into {prefix}", file=sys.stderr)
    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors share no narrower base
        cause = str(error).splitlines()[0]
        raise EvinetError(f"could not install {spec} from conda-forge ({cause}); put it on PATH") from error
    (prefix / "installed").touch()
