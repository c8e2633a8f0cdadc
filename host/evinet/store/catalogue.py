"""The models that a database holds, parsed once each."""

from sqlalchemy import Connection, select

from evinet.model import Model, load_model
from evinet.store import schema
from evinet.store.models import BUILT_IN
from evinet.store.rows import insert


class Catalogue:
    """Threads may share one."""

    def __init__(self) -> None:
        self._models: dict[bytes, Model] = {}

    def refresh(self, db: Connection) -> None:
        """Read the models that have been stored since the last call."""
        unread = select(schema.models).where(schema.models.c.id.not_in(list(self._models)))
        for row in db.execute(unread):
            self._models[row.id] = Model.from_json(row.json, f"the stored model {row.id.hex()}")

    def add(self, db: Connection, model: Model) -> None:
        insert(db, schema.models, [{"id": model.id, "json": model.to_json()}], on_conflict="ignore")
        self._models[model.id] = model

    def get(self, model_id: bytes) -> Model | None:
        """The model with this id, as a node names it."""
        return self._models.get(model_id)

    def __getitem__(self, reference: bytes) -> Model:
        """The model that a stored row refers to."""
        return load_model() if reference == BUILT_IN else self._models[reference]
