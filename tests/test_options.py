"""Refusing a long list makes one short error."""

import pytest
from pydantic import ValidationError

from genscore.errors import GenscoreError
from genscore.options import parse_options
from genscore_schemas.options import LIST_OPTIONS, Options


@pytest.mark.parametrize("name", sorted(LIST_OPTIONS))
def test_a_list_of_wrong_items_makes_few_errors(name):
    with pytest.raises(ValidationError) as refused:
        Options.model_validate({name: [[]] * 10_000})
    assert refused.value.error_count() == 1


def test_a_long_clash_between_features_and_ignore_is_counted():
    names = [f"c{number}" for number in range(20_000)]
    with pytest.raises(GenscoreError, match=r"both name c0, .*, c11 and 19,988 more\."):
        parse_options({"features": names, "ignore": names[::-1]})
