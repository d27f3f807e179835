"""Write tables, arrays and images in each dataset format."""

import gzip
import io
import zipfile

import numpy as np
import pyarrow as pa
from PIL import Image


def saved(write, *arguments, **keywords):
    sink = io.BytesIO()
    write(sink, *arguments, **keywords)
    return sink.getvalue()


def npz(**arrays):
    return saved(np.savez, **arrays)


def picture(pixels, kind="PNG", **keywords):
    return saved(Image.fromarray(pixels).save, kind, **keywords)


def zipped(members):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return sink.getvalue()


def _arrow_stream(sink, frame):
    table = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=3)


TABLE_WRITERS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "tsv.gz": lambda frame: gzip.compress(frame.to_csv(index=False, sep="\t").encode(), mtime=0),
    "parquet": lambda frame: saved(frame.to_parquet, row_group_size=7),
    "feather": lambda frame: saved(frame.to_feather),
    "arrow stream": lambda frame: saved(_arrow_stream, frame),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "json": lambda frame: frame.to_json(orient="records", indent=1).encode(),
    "xlsx": lambda frame: saved(frame.to_excel, index=False),
}
