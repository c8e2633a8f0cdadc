"""`evinet nodes`: who may use a site's broker, and how the nodes are doing."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evinet.cli.output import Format, FormatOption, print_json_lines, print_table, remark
from evinet.cli.sites import SiteOption, chosen_site
from evinet.cli.targets import CLIENT_LOGIN, MOSQUITTO_FILE, check_targets
from evinet.files import write_file
from evinet.site.folder import DEFAULT_PATH, Site

if TYPE_CHECKING:
    from evinet.fleet.nodes import NodeHealth

app = typer.Typer()

_ON_MOSQUITTO = "On Mosquitto, run `evinet nodes mosquitto` again and reload it."
_COLUMNS = {
    "Node": "name",
    "Asset": "asset",
    "State": "state",
    "Heard": "heard",
    "Readings": "received",
    "Waiting": "waiting",
    "Missing": "missing",
    "Heap": "free_heap",
    "dBm": "signal_dbm",
    "Last reset": "reset_cause",
    "Sensor errors": "sensor_errors",
    "Update": "update",
}


def _open(context: typer.Context, site: Path) -> Site:
    return Site.open(chosen_site(context, site), create=False)


@app.callback(invoke_without_command=True)
def nodes(
    context: typer.Context, site: SiteOption = DEFAULT_PATH, output_format: FormatOption = Format.table
) -> None:
    """List the nodes with their health, or revoke one."""
    context.obj = site
    if context.invoked_subcommand:
        return
    from evinet.alarms.alarm import utc_text

    records = []
    for node in _health(Site.open(site, create=False)):
        times = {key: utc_text(time) for key in ("heard", "reading") if (time := getattr(node, key))}
        # The table calls a state what the pages and the alarms call it.
        wording = {} if output_format is Format.json else {"state": node.status}
        records.append(asdict(node) | times | wording)
    if output_format is Format.json:
        print_json_lines(records)
    elif records:
        cells = (
            ["-" if record[key] is None else record[key] for key in _COLUMNS.values()] for record in records
        )
        print_table(list(_COLUMNS), cells)
    else:
        remark("No node is provisioned yet; `evinet flash` adds one.")


def _health(site: Site) -> "list[NodeHealth]":
    """The folder knows who is provisioned even while no aggregator runs; the database knows the rest."""
    from evinet.fleet.nodes import NodeHealth, list_nodes
    from evinet.fleet.queries import Queries

    known = {}
    if site.database.id:
        with site.open_store() as store:
            known = {node.name: node for node in list_nodes(Queries(store, site.name))}
    found = []
    for node in site.nodes():
        health = known.get(node.name) or NodeHealth(site.name, node.name, node.asset, "never heard")
        state = "never heard" if health.state == "revoked" else health.state  # since it was provisioned anew
        found.append(replace(health, asset=node.asset, state="revoked" if node.revoked else state))
    return found


@app.command()
def revoke(context: typer.Context, node: str, site: SiteOption = DEFAULT_PATH) -> None:
    """End one node's key and password at once. Flashing it again gives it new ones."""
    _open(context, site).revoke(node)
    remark(f"Revoked {node}; its stored readings are kept. {_ON_MOSQUITTO}")


@app.command()
def add_client(
    context: typer.Context,
    name: str,
    out: Annotated[Path, typer.Option(help="The file for its username and password, as JSON.")],
    site: SiteOption = DEFAULT_PATH,
) -> None:
    """Let another program read the diagnoses and alarms over MQTT."""
    check_targets((out, CLIENT_LOGIN))
    login = _open(context, site).add_client(name)
    write_file(out, json.dumps({"username": login.username, "password": login.password}) + "\n", private=True)
    remark(f"The login of {name} is in {out}. {_ON_MOSQUITTO}")


@app.command()
def revoke_client(context: typer.Context, name: str, site: SiteOption = DEFAULT_PATH) -> None:
    """End a named client's password."""
    _open(context, site).revoke_client(name)
    remark(f"Revoked {name}. {_ON_MOSQUITTO}")


@app.command()
def mosquitto(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="The folder for the files `passwords` and `acl`.")],
    site: Annotated[list[Path] | None, typer.Option(help="A site's folder; repeat it for each site.")] = None,
) -> None:
    """Write Mosquitto's password and ACL files, which hold each node to its own topics."""
    from evinet.site.access import mosquitto_files

    files = mosquitto_files([Site.open(folder, create=False) for folder in site or [context.obj]])
    out.mkdir(parents=True, exist_ok=True)
    check_targets(*((out / name, MOSQUITTO_FILE) for name in files))
    for name, text in files.items():
        write_file(out / name, text, private=True)
    remark(f"Wrote {out / 'passwords'} and {out / 'acl'}. Give them to Mosquitto's user, and reload it.")
