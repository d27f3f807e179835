"""Whether a model's files are those that a statement is about."""

import hashlib
from collections.abc import Sequence

from genscore.errors import listed, quoted
from genscore.files import File, as_path
from genscore_schemas.attestation import Resource

_EMPTY = hashlib.sha256().hexdigest()


def difference(subjects: Sequence[Resource], files: Sequence[File]) -> str | None:
    """The first way in which they differ, as a sentence. Both begin with the graph, whose name is free.

    The other files must keep their names, or two weight files could trade places.
    """
    (signed_graph, *unmatched), (graph, *others) = subjects, files
    if changed := _changed(signed_graph, graph):
        return changed
    for file in dict.fromkeys(others):
        subject = _named_like(file, unmatched)
        if subject is None:
            return f"The model has the file {quoted(file.name)}, which was not judged with it."
        if changed := _changed(subject, file):
            return changed
        unmatched.remove(subject)
    # torch writes an empty weight file beside a graph that names none, and a pipeline may have sent it along.
    if missing := [subject.name for subject in unmatched if subject.digest.sha256 != _EMPTY]:
        return f"The model lacks {listed(missing)}, with which it was judged. Give the folder with all its files."
    return None


def _changed(subject: Resource, file: File) -> str | None:
    signed = f"sha256:{subject.digest.sha256}"
    if file.digest == signed:
        return None
    return f"{quoted(file.name)} is not the file that was judged: its digest is {file.digest}, and not {signed}."


def _named_like(file: File, subjects: Sequence[Resource]) -> Resource | None:
    """Clients often drop the folders from a name, so as on the service, a base name that only one has will do."""
    path = as_path(file.name)
    found = [each for each in subjects if as_path(each.name) == path]
    found = found or [each for each in subjects if as_path(each.name).name == path.name]
    return found[0] if len(found) == 1 else None
