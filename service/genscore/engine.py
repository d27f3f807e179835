"""The work on users' files beside an evaluation. Each piece runs in a sandboxed child."""

from collections.abc import Sequence
from pathlib import Path

from genscore import sandbox
from genscore.contract.requests import (
    CapacityRequest,
    Copy,
    RandomizeRequest,
    Recipe,
    WeightFiles,
    WeightFilesRequest,
)
from genscore.files import LocalFile
from genscore_schemas.capacity import Capacity
from genscore_schemas.options import TreeRule


def capacity(model: Sequence[LocalFile], tree_rule: TreeRule, control: sandbox.Control) -> Capacity:
    return sandbox.run(
        "genscore.child.entry:capacity",
        CapacityRequest(model=list(model), tree_rule=tree_rule),
        Capacity,
        readable=[file.path for file in model],
        control=control,
    )


def weight_files(graph: LocalFile, control: sandbox.Control) -> list[str]:
    """Where a graph file says that its external weights are. The locations are the file's word, and unchecked."""
    request = WeightFilesRequest(graph=graph)
    return sandbox.run(
        "genscore.child.entry:weight_files", request, WeightFiles, readable=[graph.path], control=control
    ).locations


def randomize(dataset: LocalFile, recipe: Recipe, output: Path, control: sandbox.Control) -> Copy:
    """Write a randomized copy to a new file at `output`."""
    request = RandomizeRequest(dataset=dataset, recipe=recipe, output=output)
    return sandbox.run(
        "genscore.child.entry:randomize", request, Copy, readable=[dataset.path], writable=[output], control=control
    )
