"""Feed damaged input to genscore's own parsers: python -m benchmarks.fuzz

Each must read it or refuse it, within seconds. What it reads is compared with a second reading where there is one.
An input that ends otherwise is saved, and fails the run.
"""

import argparse
import asyncio
import io
import logging
import math
import random
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import onnx
import pandas as pd

from genscore.child.graph import wire
from genscore.errors import GenscoreError
from genscore.gate.conditions import parse_conditions
from genscore.options import parse_options
from genscore.storage.uploads import Upload
from genscore_api.uploads.multipart import read_parts
from genscore_api.uploads.receiving import Receiver
from tests.support.formats import TABLE_WRITERS, npz
from tests.support.mutating import TOKENS, mutated, mutated_inside
from tests.support.reading import Reader
from tests.support.samples import endless, mlp

MOST_SECONDS = 10
KEPT_INPUTS = 2000
"""Of those that were read. They are damaged further, so that the damage goes deeper than a few edits."""


class Hang(BaseException):
    """No parser can mistake it for a library's error."""


class Target(NamedTuple):
    parse: Callable[[bytes, Path, random.Random], None]
    seeds: Sequence[bytes]
    words: str
    """Those of its format, between spaces."""
    damage: Callable = mutated


def table(content, folder, chance):
    options = chance.choice([{}, {}, {"header": False, "label": "1"}, {"label": "a"}, {"features": ["a"]}])
    read = Reader(folder)(content, **options)
    assert len(read.labels) == len(read.sources) == len(set(read.sources))


def arrays(content, folder, _):
    read = Reader(folder)(content)
    if read.names == ["x"] and read.values is not None:
        np.testing.assert_array_equal(read.values.ravel(), np.load(io.BytesIO(content))["x"].astype(float).ravel())


def protobuf(content, folder, _):
    (folder / "model").write_bytes(content)
    model = wire.parse(folder / "model")
    if model is None:
        raise GenscoreError("model_unreadable", "", "")
    assert len(model.graph.node) == len(onnx.load_from_string(content).graph.node)


def form(content, folder, chance):
    """The parts must not depend on how the network cuts the body."""

    async def parts(size):
        async def chunks():
            for start in range(0, len(body), size):
                yield body[start : start + size]

        async with Receiver(partial(Upload, folder=folder)) as receiver:
            found = await read_parts(content_type.decode("latin-1"), chunks(), receiver, "model".__eq__)
            return [
                (each.name, each.content.finish() if isinstance(each.content, Upload) else each.content)
                for each in found
            ]

    async def compare():
        assert await parts(len(body) + 1) == await parts(chance.randint(1, 60))

    content_type, _, body = content.partition(b"\n")
    asyncio.run(compare())


def condition(content, _, chance):
    text = content.decode(errors="replace")
    options = parse_options({"require": text, "slice_by": "site"}, chance.choice([[], ["baseline"]]))
    assert all(math.isfinite(each.limit + each.factor) for each in parse_conditions(options.require))


def form_of(**request):
    request = httpx.Request("POST", "/", headers=request.pop("headers", None), **request)
    return request.headers["content-type"].encode() + b"\n" + request.read()


ROWS = "1.5,2,x\n3,,y\n4,5,x\n"
TARGETS = {
    "dialect": Target(
        table,
        [
            *(f"a,b,label\n{ROWS}".replace(",", separator).encode() for separator in (",", ";", "\t", "|", " ", ", ")),
            b'sep=;\r\n"a";"b";"label"\r\n"1,5";2;"x ""y""\r\nz"\r\n3;4;y\r\n',
            b'"a" "label"\n"1" 5 "x"\n"2" 6 "y"\n',
            f"a,b,label\n{ROWS}".encode("utf-16"),
        ],
        'sep= \t | "" \\" \r\n \ufeff 1,5 1.234,5 NA # label',
    ),
    "header": Target(
        table,
        [
            f"{above}{names}\n{ROWS}{below}".encode()
            for above in ("", "Export of today\n\n", "group,group,\n")
            for names in ("a,b,label", ",a,label", "# label,a,b", "0,1,2")
            for below in ("", "a,b,label\n1,2,y\n", "Total,7,\n")
        ],
        "label y a ,, \n\n Total # Unnamed: 0 1 \ufeff \na,b,label\n",
    ),
    "sheet": Target(
        table,
        [TABLE_WRITERS["xlsx"](pd.DataFrame({"a": [1, "2", None], "b": [1, 2, 3], "label": ["x", "y", " "]}))],
        '<c> </c> <c/> <f> </f> <v> t="e" t="str" r="XFD9" r="A0" AX 9999 &#32;',
        mutated_inside,
    ),
    "npy": Target(
        arrays,
        [
            npz(x=np.arange(12).reshape(3, 2, 2).astype(kind, order), y=np.arange(3))
            for kind in ("<f4", ">i2")
            for order in "CF"
        ],
        "True False () (0,) (-1,) , 0 3 '<U1' '|O' '|V0' [('a','<f4')] '<c8' '<M8[s]'",
        mutated_inside,
    ),
    "wire": Target(protobuf, [mlp([3, 4, 2]), endless()], "\x0a \x12 \x2a \x3a \x4a \x22 \x7f \x0b \x0c \x80"),
    "multipart": Target(
        form,
        [
            form_of(
                files=[("model", ("é.onnx", b"\r\n--a\r\n-")), ("label", (None, "y")), ("model", ("w", b""))],
                headers={"Content-Type": "multipart/form-data; boundary=b"},
            ),
            form_of(data={"model": "sha256:0/é", "ignore": ["a b", "&"]}),
        ],
        "--b --b-- \r\n \r\n\r\n \r\n--b\r\n name= filename= filename*= : = & % %2 \\",
    ),
    "conditions": Target(
        condition,
        [
            b"roc_auc>=0.9",
            b"recall[a b]>=baseline-0.01 in each slice",
            b"rmse <= baseline*1.02+3",
            b'["f1>=.5","mae<=2e1"]',
        ],
        "<= >= ] * + - . e 1e999 1e-999 nan 0 1 baseline slice disagreement top_k_accuracy mean_iou ² ٣",
    ),
}


def fuzz(name, count, seed, folder):
    """How many inputs were read, refused and failed."""
    target, chance, outcomes = TARGETS[name], random.Random(f"{name} {seed}"), Counter()
    tokens, kept = [*TOKENS, *target.words.encode().split(b" ")], list(target.seeds)
    for number in range(count):
        content = target.damage(chance.choice(chance.choice([target.seeds, kept])), chance, tokens)
        signal.alarm(MOST_SECONDS)
        try:
            target.parse(content, folder, chance)
        except GenscoreError:
            outcomes["refused"] += 1
        except KeyboardInterrupt:
            raise
        except BaseException:  # a library's panic is not even an Exception
            outcomes["failed"] += 1
            path = Path("build", "fuzz", f"{name}-{seed}-{number}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            print(f"{path}: {traceback.format_exc(limit=-2)}")
        else:
            outcomes["read"] += 1
            kept = [*kept[-KEPT_INPUTS:], content]
        signal.alarm(0)
    return outcomes


def hang(*_):
    raise Hang


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parsers", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--inputs", type=int, default=20_000, help="for each parser")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    signal.signal(signal.SIGALRM, hang)
    warnings.simplefilter("ignore")
    logging.disable()
    wire.LARGE_FILE, wire.LARGE_TENSOR = 0, 8  # so that small models take the way of large ones
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parsers:
            outcomes = fuzz(name, arguments.inputs, arguments.seed, Path(folder))
            print(
                f"{name:12}" + ", ".join(f"{outcomes[each]:,} {each}" for each in ("read", "refused", "failed")),
                flush=True,
            )
            failures += outcomes["failed"]
    sys.exit(f"{failures} inputs failed." if failures else 0)


if __name__ == "__main__":
    main()
