"""A project with an admin, a writer and a pipeline, and the calls that they make to its policy `fraud`."""

import base64
import json
from pathlib import Path

from tests.support.samples import sign_of, table

GOOD, BAD = sign_of(0), sign_of(1)
"""Of `HOLDOUT`'s 2,000 rows, they get 1,900 and 1,333 right."""
HOLDOUT = table(2000, a_wrong=range(0, 2000, 20), b_wrong=range(0, 2000, 3))
POLICY = "/v1/policies/fraud"


def twin(model, number):
    """The same graph in another file: field 6 of a model is its doc string."""
    return model + b"\x32\x04" + b"%04d" % number


class Team:
    def __init__(self, service, project):
        self.service, self.http, self.project = service, service.http, project
        roles = ("admin", "writer", "submitter")
        self.admin, self.writer, self.ci = (service.token(project, role, f"the {role}") for role in roles)

    def put(self, address=POLICY, **fields):
        parts = []
        for name, values in ({"holdout": HOLDOUT, "require": "accuracy>=0.9"} | fields).items():
            for value in values if isinstance(values, list) else [values]:
                if isinstance(value, Path):
                    parts.append((name, (value.name, value.read_bytes())))
                else:
                    parts.append((name, ("upload", value) if isinstance(value, bytes) else (None, str(value))))
        return self.http.put(address, files=parts, headers=self.admin)

    def store(self, **fields):
        response = self.put(**fields)
        assert response.is_success, response.text
        return response.json()

    def gate(self, model, headers=None, **fields):
        return self.service.post(f"{POLICY}/gate", self.ci | (headers or {}), model=model, **fields)

    def judged(self, model, status=200, **fields):
        """The evaluation."""
        response = self.gate(model, **fields)
        assert response.status_code == status, response.text[:1000]
        return response.json().get("evaluation", response.json())

    def get(self, address=POLICY, **query):
        return self.http.get(address, params=query, headers=self.admin)

    def champion(self):
        """Its digest."""
        return (self.get().json()["champion"] or {}).get("digest")

    def promote(self, evaluation):
        return self.http.post(f"{POLICY}/champion", json={"evaluation": evaluation["id"]}, headers=self.admin)

    def overrule(self, how, evaluation, reason="Because."):
        return self.http.post(f"/v1/evaluations/{evaluation['id']}/{how}", json={"reason": reason}, headers=self.admin)

    def delete(self, address):
        return self.http.delete(address, headers=self.admin)

    def audit(self, **query):
        """Oldest first."""
        return self.get("/v1/audit", limit=200, **query).json()["items"][::-1]


def statement_of(response):
    assert response.status_code == 200, response.text
    return json.loads(base64.b64decode(response.json()["dsseEnvelope"]["payload"]))
