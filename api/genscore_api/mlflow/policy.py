"""A registered model's tags as a policy, refusing every mistake that could move an alias."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from genscore.errors import GenscoreError, quoted, suggestion
from genscore.files import DIGEST
from genscore.options import json_options, parse_options
from genscore_api.mlflow.registry import Listing, Version
from genscore_schemas.options import GATE_OPTIONS, Options

HOLDOUT = "genscore.holdout"
OPTIONS = "genscore.options"
BASELINE = "genscore.baseline"
PROMOTE_TO = "genscore.promote_to"
_TAGS = (HOLDOUT, OPTIONS, BASELINE, PROMOTE_TO)
_COMPARISON = "max_error_increase"
_ALIAS = re.compile(r"(?!(latest|v\d+)$)[\w-]{1,255}", re.IGNORECASE)
_TYPO_SIMILARITY = 0.8


@dataclass(frozen=True)
class Policy:
    """As it applies to one version, now."""

    holdout: str
    options: Options
    """Without the comparison, if there is nothing to compare with."""
    baseline_alias: str | None
    baseline: Version | None


def policy_tags(listing: Listing) -> dict[str, str]:
    """The model's tags that are meant for genscore, however they are spelled."""
    return {key: value.strip() for key, value in listing.model_tags.items() if _is_ours(key)}


def read_policy(version: Version, listing: Listing) -> Policy:
    tags = policy_tags(listing)
    _check_tags(tags)
    baseline = _baseline(version, listing, tags)
    options = _options(f"{version.model[:180]} v{version.number}", tags)
    if baseline is None:
        options = Options.model_validate(options.model_dump(exclude_unset=True, exclude={_COMPARISON}))
    return Policy(tags[HOLDOUT], options, tags.get(BASELINE), baseline)


def is_outdated(version: Version, then: Listing, now: Listing) -> bool:
    """Whether a verdict reached under `then` says too little about `now`, so that the version must be judged again."""
    tags = policy_tags(now)
    if (then.created, policy_tags(then)) != (now.created, tags):
        return True
    # That includes a promotion of this very version just before a crash.
    nothing_to_gain = now.aliases.get(tags.get(PROMOTE_TO, ""), 0) >= version.number
    baseline = tags.get(BASELINE, "")
    return not nothing_to_gain and then.aliases.get(baseline) != now.aliases.get(baseline)


def _is_ours(key: str) -> bool:
    key = key.strip().lower()
    return key.startswith("genscore") or bool(get_close_matches(key.partition(".")[0], ["genscore"], cutoff=0.85))


def _check_tags(tags: Mapping[str, str]) -> None:
    if key := min(tags.keys() - _TAGS, default=None):
        raise _broken(
            f"it has the tag {quoted(key)}, which genscore does not know",
            suggestion(key.lower(), _TAGS) or f"The tags are {', '.join(_TAGS)}.",
        )
    if not DIGEST.fullmatch(tags.get(HOLDOUT, "")):
        fault = f"is {quoted(tags[HOLDOUT])}, not a digest" if HOLDOUT in tags else "is missing"
        raise _broken(f"{HOLDOUT} {fault}", "Set it to the digest that POST /v1/files gives for the holdout.")
    if OPTIONS not in tags:
        raise _broken(f"{OPTIONS} is missing", 'Set it to the checks, such as {"max_error": 0.1}.')
    for key in (BASELINE, PROMOTE_TO):
        if key in tags and not _ALIAS.fullmatch(tags[key]):
            raise _broken(
                f"{key} is {quoted(tags[key])}, which cannot be an alias",
                "Use letters, digits, - and _. Names such as latest and v2 are reserved.",
            )


def _baseline(version: Version, listing: Listing, tags: Mapping[str, str]) -> Version | None:
    if BASELINE not in tags:
        return None
    alias = tags[BASELINE]
    if (number := listing.aliases.get(alias)) is not None:
        return None if number == version.number else version.model_copy(update={"number": number})
    # A misspelled alias would pass for "no baseline yet" for ever, and so switch the comparison off.
    others = {other.lower(): other for other in (*listing.aliases, tags.get(PROMOTE_TO, alias)) if other != alias}
    if near := get_close_matches(alias.lower(), others, cutoff=_TYPO_SIMILARITY):
        raise _broken(
            f"{BASELINE} is {quoted(alias)}, an alias that no version has",
            f"Did you mean {quoted(others[near[0]])}? If not, give the alias to the first baseline by hand.",
        )
    return None


def _options(name: str, tags: Mapping[str, str]) -> Options:
    hint = 'Write it as {"max_error": 0.1}, with double quotes. In Python, use json.dumps.'
    try:
        values = {"name": name, **json_options(tags[OPTIONS], quoted(tags[OPTIONS]), hint)}
        options = parse_options(values, files=["baseline", "train"])  # what is really there is checked below
    except GenscoreError as error:
        raise _broken(f"{OPTIONS} is refused. {error.problem.detail.removesuffix('.')}", error.problem.hint) from None
    checks = options.gate_limits
    if not checks:
        raise _broken(f"{OPTIONS} has nothing to check", f"Give at least one of {', '.join(GATE_OPTIONS)}.")
    if check := min(checks.keys() & {"max_gap", "max_overlap"}, default=None):
        raise _broken(f"{check} needs the train file, which a policy cannot name", "Check it in CI, with /v1/gate.")
    if _COMPARISON in checks and BASELINE not in tags:
        raise _broken(f"{_COMPARISON} needs a baseline", f"Set {BASELINE} to the alias to compare with.")
    return options


def _broken(fault: str, hint: str) -> GenscoreError:
    return GenscoreError("invalid_request", f"The registered model's policy is broken: {fault}.", hint)
