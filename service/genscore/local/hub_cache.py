"""Hugging Face's cache, where each file of a repository's snapshot is a link to a blob outside that folder."""

from pathlib import Path

_SHARED_BLOBS_MARKER = ".huggingface-shared-blobs"


def blob_folders(folder: Path) -> list[Path]:
    """Where the links of `folder` may lead, if it lies in a snapshot: to its repository's blobs, and the shared ones.

    They are not resolved, so a `blobs` that is itself a link holds no file's real path.
    """
    for snapshots in folder.resolve().parents:
        repository = snapshots.parent
        if snapshots.name == "snapshots" and repository.name.startswith(("models--", "datasets--")):
            own, shared = repository / "blobs", repository.parent / "blobs"
            return [own, shared] if (shared / _SHARED_BLOBS_MARKER).is_file() else [own]
    return []
