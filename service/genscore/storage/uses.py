"""How many distinct models have been scored on each holdout."""

import sqlalchemy as sa

from genscore.storage.database import upsert
from genscore.storage.tables import holdouts, scored_models


def count_use(connection: sa.Connection, holdout: str, model: str) -> int:
    """The holdout's uses with this model among them. Its row makes concurrent models take turns."""
    note = upsert(connection, scored_models).on_conflict_do_nothing().returning(scored_models.c.model)
    added = len(connection.execute(note, {"holdout": holdout, "model": model}).all())
    add = upsert(connection, holdouts).on_conflict_do_update(
        index_elements=["digest"], set_={"uses": holdouts.c.uses + added}
    )
    uses: int = connection.execute(add.returning(holdouts.c.uses), {"digest": holdout, "uses": added}).scalar_one()
    return uses
