"""A registered model's tags as an unnamed policy, refusing every mistake that could move an alias."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from genscore.errors import GenscoreError, quoted, suggestion
from genscore.files import DIGEST, File
from genscore.options import json_options, parse_options
from genscore.policies.champions import comparisons
from genscore.policies.rules import Rules
from genscore_api.mlflow.registry import Listing, Version
from genscore_schemas.options import GATE_LIMITS, Options, needing

HOLDOUT = "genscore.holdout"
IMAGES = "genscore.images"
OPTIONS = "genscore.options"
BASELINE = "genscore.baseline"
PROMOTE_TO = "genscore.promote_to"
_TAGS = (HOLDOUT, IMAGES, OPTIONS, BASELINE, PROMOTE_TO)
ALIAS = re.compile(r"(?!(latest|v\d+)$)[\w-]{1,255}", re.IGNORECASE)
_TYPO_SIMILARITY = 0.8


@dataclass(frozen=True)
class TagPolicy:
    """As it applies to one version, now."""

    files: dict[str, str]
    """The digests of the holdout and of any images, by role."""
    options: Options
    baseline_alias: str | None
    baseline: Version | None

    def rules(self, files: dict[str, File]) -> Rules:
        """`files` are those that the digests stand for."""
        return Rules(files=files, options=self.options.model_dump(mode="json", exclude_unset=True))


def policy_tags(listing: Listing) -> dict[str, str]:
    """The model's tags that are meant for genscore, however they are spelled."""
    return {key: value.strip() for key, value in listing.model_tags.items() if _is_ours(key)}


def read_policy(version: Version, listing: Listing) -> TagPolicy:
    tags = policy_tags(listing)
    _check_tags(tags)
    baseline = _baseline(version, listing, tags)
    options = _options(version, tags)
    files = {role: tags[key] for role, key in (("holdout", HOLDOUT), ("images", IMAGES)) if key in tags}
    return TagPolicy(files, options, tags.get(BASELINE), baseline)


def is_outdated(version: Version, then: Listing, now: Listing) -> bool:
    """Whether a verdict reached under `then` says too little about `now`, so that the version must be judged again."""
    tags = policy_tags(now)
    if (then.created, policy_tags(then)) != (now.created, tags):
        return True
    baseline = tags.get(BASELINE, "")
    return not has_nothing_to_gain(version, now) and then.aliases.get(baseline) != now.aliases.get(baseline)


def has_nothing_to_gain(version: Version, now: Listing) -> bool:
    """Whether a newer version has the alias, or this very one, which was promoted just before a crash."""
    return now.aliases.get(policy_tags(now).get(PROMOTE_TO, ""), 0) >= version.number


def _is_ours(key: str) -> bool:
    key = key.strip().lower()
    return key.startswith("genscore") or bool(get_close_matches(key.partition(".")[0], ["genscore"], cutoff=0.85))


def _check_tags(tags: Mapping[str, str]) -> None:
    if key := min(tags.keys() - _TAGS, default=None):
        raise _broken(
            f"it has the tag {quoted(key)}, which genscore does not know",
            suggestion(key.lower(), _TAGS) or f"The tags are {', '.join(_TAGS)}.",
        )
    storing = "Set it to the digest that POST /v1/files gives for the file."
    if HOLDOUT not in tags:
        raise _broken(f"{HOLDOUT} is missing", storing)
    for key in (HOLDOUT, IMAGES):
        if key in tags and not DIGEST.fullmatch(tags[key]):
            raise _broken(f"{key} is {quoted(tags[key])}, not a digest", storing)
    if OPTIONS not in tags:
        raise _broken(f"{OPTIONS} is missing", 'Set it to the checks, such as {"max_error": 0.1}.')
    for key in (BASELINE, PROMOTE_TO):
        if key in tags and not ALIAS.fullmatch(tags[key]):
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


def _options(version: Version, tags: Mapping[str, str]) -> Options:
    hint = 'Write it as {"max_error": 0.1}, with double quotes. In Python, use json.dumps.'
    try:
        values = json_options(tags[OPTIONS], quoted(tags[OPTIONS]), hint)
        # What is really there is checked below, in the words of a policy.
        has_stand_in = "baseline_column" in values and BASELINE not in tags
        files = ["train", "images"] if has_stand_in else ["train", "images", "baseline"]
        options = parse_options({"name": version.title, **values}, files)
    except GenscoreError as error:
        raise _broken(f"{OPTIONS} is refused. {error.problem.detail.removesuffix('.')}", error.problem.hint) from None
    if not options.check_names:
        raise _broken(f"{OPTIONS} has nothing to check", f"Give require, or one of {', '.join(GATE_LIMITS)}.")
    if check := min(options.given(needing("train")), default=None):
        raise _broken(f"{check} needs the train file, which a policy cannot name", "Check it in CI, with /v1/gate.")
    if options.labels_from and not has_stand_in and tags.get(BASELINE) == tags.get(PROMOTE_TO):
        fault = "labels_from needs a baseline that no pass replaces, or copies of copies would drift"
        raise _broken(fault, f"Give the original an alias of its own, and set {BASELINE} to that.")
    compared = list(comparisons(options))
    if compared and BASELINE not in tags and not has_stand_in:
        raise _broken(f"{compared[0]} needs a baseline", f"Set {BASELINE} to the alias to compare with.")
    return options


def _broken(fault: str, hint: str) -> GenscoreError:
    return GenscoreError("invalid_request", f"The registered model's policy is broken: {fault}.", hint)
