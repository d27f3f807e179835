"""Zhang et al.'s randomized copies of a dataset. This parses what users sent, so it runs only in the sandboxed child.

`draws` learns the classes, or the means and variances, in a first pass, and makes the new values from those.
`tables` or `arrays` writes them beside the cells that stay.
"""

from collections.abc import Callable

from genscore.child.datasets import DataOptions, open_dataset
from genscore.child.feeding.images import pixels_without_a_model, refuse_idle_image_options
from genscore.child.randomization import arrays, tables
from genscore.child.randomization.passes import Passes
from genscore.contract.requests import Copy, RandomizeRequest
from genscore_schemas.evaluation import Progress


def randomize(request: RandomizeRequest, progress: Callable[[Progress], None]) -> Copy:
    randomization, options = request.recipe.randomization, request.recipe.options
    with open_dataset(request.dataset, DataOptions.of(options), "dataset") as dataset, request.output.open("wb") as out:
        refuse_idle_image_options(dataset, options)
        pixels = pixels_without_a_model(dataset.image, options) if dataset.image else None
        passes = Passes(dataset, pixels, progress)
        # CSV has no cell for a list, so a table that holds lists is copied as the arrays that it is.
        if dataset.format != "npz" and not any(column.shape for column in (dataset.label, *dataset.features)):
            return Copy(format="csv", rows=tables.write_copy(passes, randomization, out))
        return Copy(format="npz", rows=arrays.write_copy(passes, randomization, request.dataset.path, out))
