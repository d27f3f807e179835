"""Programs written against a release keep working. Never edit a recorded folder."""

import json
from pathlib import Path

import pytest
from platformdirs import user_data_path

from genscore.settings import Settings
from tests.releases import breaks, surface

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/openapi.json"))
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


def unannounced(found):
    """The breaks whose upgrade step is not in the changelog."""
    return [each for each in found if not each.endswith(" method has a new default")]


def holds(new, old):
    """Whether `new` has all of `old`; it may have gained fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@every_release
def test_the_routes_still_honour_its_openapi_document(release, service):
    assert unannounced(breaks.of_routes(recorded(release, "openapi"), service.http.get("/openapi.json").json())) == []


@every_release
def test_its_commands_flags_and_functions_are_still_there(release):
    assert set(recorded(release, "programs")) - set(surface.programs()) == set()


@every_release
def test_its_flags_and_keywords_keep_their_defaults(release):
    assert list(breaks.of_arguments(recorded(release, "arguments"), surface.arguments())) == []


@every_release
def test_its_documented_classes_import_from_the_same_modules_and_read_what_they_read(release):
    assert unannounced(breaks.of_input(recorded(release, "models"), surface.models())) == []


@every_release
def test_its_settings_keep_their_names_limits_and_defaults(release):
    assert list(breaks.of_input(recorded(release, "settings"), surface.settings())) == []


def test_the_default_data_folder_stays_where_users_have_their_data():
    assert Settings.model_fields["data_dir"].default_factory() == user_data_path("genscore")
