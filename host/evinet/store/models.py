"""The models that a database holds, read once each."""

from sqlalchemy import Connection, select

from evinet.model import Model
from evinet.store import schema
from evinet.store.decoding import Decoder


class Catalogue:
    def __init__(self) -> None:
        self.models: dict[bytes, Model] = {}
        self._decoders: dict[bytes, Decoder] = {}

    def refresh(self, db: Connection) -> None:
        table = schema.models
        for model_id, text in db.execute(select(table).where(table.c.id.not_in(list(self.models)))):
            self.models[model_id] = Model.from_json(text, f"the stored model {model_id.hex()}")

    def decoder(self, model_id: bytes) -> Decoder:
        if model_id not in self._decoders:
            self._decoders[model_id] = Decoder(self.models[model_id], self.models.get)
        return self._decoders[model_id]
