"""Deleting the nodes of a rehearsal. Nothing here deletes a real reading."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, select

from evinet.store import schema

_READINGS, _STREAMS, _NOTICES = schema.readings.c, schema.streams.c, schema.notices.c


def has_real_readings(db: Connection, asset_id: int) -> bool:
    query = select(_READINGS.number).where(_READINGS.asset_id == asset_id, ~_READINGS.made_up)
    return db.execute(query.limit(1)).first() is not None


def delete_made_up(db: Connection, site: str, nodes: Iterable[str]) -> int:
    """Delete these nodes' made-up readings, and each node that has no others. Return how many readings."""
    deleted = 0
    for node in nodes:
        node_id = schema.id_of(site, "node", node)
        is_its = _READINGS.stream_id.in_(select(_STREAMS.id).where(_STREAMS.node_id == node_id))
        deleted += db.execute(delete(schema.readings).where(is_its, _READINGS.made_up)).rowcount
        if db.execute(select(_READINGS.number).where(is_its).limit(1)).first() is None:
            db.execute(delete(schema.streams).where(_STREAMS.node_id == node_id))
            db.execute(delete(schema.nodes).where(schema.nodes.c.id == node_id))
            db.execute(
                delete(schema.notices).where(_NOTICES.site_id == schema.id_of(site), _NOTICES.node == node)
            )
    return deleted
