"""Named tokens, each with a role in one project."""

import hashlib
import secrets
import time
import uuid

import sqlalchemy as sa

from genscore.errors import GenscoreError, quoted
from genscore.storage import audit
from genscore.storage.database import Database
from genscore.storage.tables import jobs, project_files, tokens
from genscore_schemas.teams import DEFAULT_PROJECT, Action, NewToken, Token, TokenRequest

SECRET_PREFIX = "genscore_"
"""Every named token's secret starts with it, so that a scanner can find one that has leaked."""


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, request: TokenRequest, operator: str) -> NewToken:
        secret = SECRET_PREFIX + secrets.token_hex(24)
        columns = {**request.model_dump(), "id": uuid.uuid4().hex, "created_at": time.time()}
        token = NewToken.model_validate({**columns, "token": secret})
        with self._database.transaction() as connection:
            connection.execute(tokens.insert(), {**columns, "secret_hash": _hash(secret)})
            _audit(connection, operator, "token_created", token)
        return token

    def find(self, secret: str) -> Token | None:
        """The token with this secret, unless it has been revoked. Nothing is cached, so revoking acts at once."""
        if not secret.startswith(SECRET_PREFIX):
            return None
        with self._database.transaction() as connection:
            row = connection.execute(sa.select(tokens).where(tokens.c.secret_hash == _hash(secret))).mappings().first()
        return Token.model_validate(row) if row else None

    def all(self) -> list[Token]:
        with self._database.transaction() as connection:
            rows = connection.execute(sa.select(tokens).order_by(tokens.c.created_at.desc())).mappings()
            return [Token.model_validate(row) for row in rows]

    def revoke(self, token_id: str, operator: str) -> None:
        delete = tokens.delete().where(tokens.c.id == token_id).returning(tokens)
        with self._database.transaction(freeing=True) as connection:
            # PostgreSQL would refuse a NUL.
            row = connection.execute(delete).mappings().first() if token_id.isalnum() else None
            if row is None:
                raise GenscoreError(
                    "not_found", f"No token has the id {quoted(token_id)}.", "GET /v1/tokens lists them."
                )
            _audit(connection, operator, "token_revoked", Token.model_validate(row))

    def projects(self) -> list[str]:
        """The names of the projects that have a token, a job or a file, and the default one."""
        named = sa.union(*(sa.select(table.c.project) for table in (tokens, jobs, project_files)))
        with self._database.transaction() as connection:
            return sorted({DEFAULT_PROJECT, *connection.scalars(named)})


def _hash(secret: str) -> str:
    """A secret is 192 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _audit(connection: sa.Connection, operator: str, action: Action, token: Token) -> None:
    audit.record(connection, token.project, operator, action, subject=f"{token.name} ({token.role}, {token.id})")
