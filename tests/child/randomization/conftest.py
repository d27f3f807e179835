import pytest

from genscore.child.randomization import randomize
from genscore.contract.requests import RandomizeRequest
from genscore.files import local_file
from genscore.randomization import parse_recipe


@pytest.fixture(scope="session")
def copy_of(tmp_path_factory):
    """The bytes of a randomized copy, made in this process."""
    folder = tmp_path_factory.mktemp("copies")

    def make(content, **options):
        (folder / "original").write_bytes(content)
        dataset, recipe = local_file(folder / "original"), parse_recipe(options)
        randomize(RandomizeRequest(dataset=dataset, recipe=recipe, output=folder / "copy"), lambda _: None)
        return (folder / "copy").read_bytes()

    return make
