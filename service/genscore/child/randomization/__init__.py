"""Zhang et al.'s randomized copies of a dataset. This parses what users sent, so it runs only in the sandboxed child.

A first pass (`survey`) learns the classes, or the means and variances. `draws` makes the new values from those, and
`tables` or `arrays` writes them beside the cells that stay.
"""

from collections.abc import Callable

from genscore.child.datasets import open_dataset
from genscore.child.randomization import arrays, tables
from genscore.child.randomization.survey import Passes
from genscore.contract.requests import Copy, RandomizeRequest
from genscore_schemas.evaluation import Progress


def randomize(request: RandomizeRequest, progress: Callable[[Progress], None]) -> Copy:
    randomization = request.recipe.randomization
    with open_dataset(request.dataset, request.recipe.reading, "dataset") as dataset, request.output.open("wb") as out:
        passes = Passes(dataset, progress)
        # CSV has no cell for a list, so a table that holds lists is copied as the arrays that it is.
        if dataset.layout == "table" and not any(column.shape for column in (dataset.label, *dataset.features)):
            return Copy(format="csv", rows=tables.write_copy(passes, randomization, out))
        return Copy(format="npz", rows=arrays.write_copy(passes, randomization, request.dataset.path, out))
