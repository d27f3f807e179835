"""Damage a file at random."""

import io
import zipfile

from tests.support.formats import zipped

TOKENS = [b"", b'"', b",", b";", b"\n", b"\r", b"\x00", b"\xff", b"[", b"{", b" ", b"9" * 30, b"null", b"\\ud800"]


def mutated(content, chance, tokens=TOKENS):
    data = bytearray(content)
    for _ in range(chance.choice([1, 1, 1, 2, 3])):
        at = chance.randrange(len(data) + 1)
        kind = chance.random()
        if kind < 0.2:
            data[at : at + 1] = chance.randbytes(1)
        elif kind < 0.5:  # a piece from elsewhere, which is likelier to fit
            start = chance.randrange(len(data) + 1)
            data[at : at + chance.choice([0, 1])] = data[start : start + chance.choice([1, 1, 8])]
        else:
            data[at : at + chance.choice([0, 1, 4, 40])] = chance.choice(tokens)
    return bytes(data)


def mutated_inside(content, chance, tokens=TOKENS):
    """With right checksums, so that the damage reaches the code behind the zip."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    victim = chance.choice([name for name in members if not name.startswith(("docProps", "xl/theme"))])
    return zipped({**members, victim: mutated(members[victim], chance, tokens)})
