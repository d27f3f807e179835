"""Decide how each input of a model is fed from a dataset: from which columns, in what shape, type and scale."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from genscore.child.datasets import Column, Dataset, loose
from genscore.child.datasets.images import DEEP_MODES
from genscore.child.detection.binding import bind_detector, is_detection
from genscore.child.feeding import token_inputs
from genscore.child.feeding.absent_keys import assign_keys
from genscore.child.feeding.columns import Columns, assign_columns, match_names, mismatch, row_shape
from genscore.child.feeding.declared_pixels import declared_scaling, spelled_options
from genscore.child.feeding.embedders import find_embedding
from genscore.child.feeding.images import fit_images, pixels_without_a_model
from genscore.child.feeding.scaling import choose_scaling
from genscore.child.feeding.shapes import fit_input, layout_of, with_layout
from genscore.child.graph import hazards, lineage, rewrites
from genscore.child.graph.companions import PREPROCESSOR_CONFIG
from genscore.child.graph.signature import Input
from genscore.child.runtime.model import Model
from genscore.contract.feeds import PADDED_ROLES, CodedColumn, Feed, Feeding, Fit, TokenForm, TokenRole, Tokens
from genscore.errors import GenscoreError, blamed, listed, quoted
from genscore.findings import FindingKind
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options


def bind(model: Model, dataset: Dataset, options: Options, like: Feeding | None = None) -> Feeding:
    """A dataset that has all the columns of `like`, the holdout's, is read in their order."""
    if is_detection(model, dataset, options):
        return bind_detector(model, dataset, options)
    order = like.columns if like else []
    roles = token_inputs.token_roles(model)
    if _takes_only_a_dictionary(model) and options.header and not options.features:
        assigned, key_notes, findings = assign_keys(model.inputs, dataset, options)
    else:
        assigned, key_notes, findings = _assign(model, dataset, options, order, roles), [], []
    tokens, notes = _tokens(model, assigned, roles, options, like)
    if embedding := find_embedding(model, options):
        _refuse_more_than_text(tokens, assigned)
        pooled = f"{embedding.pooling} pooling of " if embedding.pooling else ""
        notes.append(
            f"Each text was embedded apart. Its vector is the {pooled or 'output '}{quoted(embedding.output)}."
        )
    _refuse_unclear_scaling(model, dataset, assigned, options)
    feeds = []
    for each in model.inputs:
        columns, role = assigned[each.name], roles.get(each.name)
        if tokens and tokens.form != "array" and role in PADDED_ROLES:
            feed = _feed(each, columns, Fit((tokens.max_length or max(row_shape(columns), default=1),)))
        elif columns == (dataset.image,):
            feed, image_notes = _image_feed(each, columns[0], model, dataset, options)
            notes += image_notes
        elif not columns:
            feed = _feed(each, columns, Fit((1,)), is_absent=True)
        else:
            feed = _array_feed(each, columns, dataset, options, scales=len(model.inputs) == 1)
            if model.takes_bgr and layout_of(feed.fit.shape) and not options.channels:
                notes.append("The model's metadata says BGR, and the arrays were taken to be in that order already.")
        feeds.append(feed.model_copy(update={"token_role": role}))
    is_prepared = not any(feed.pixels or feed.scaling for feed in feeds) and tokens is None
    return Feeding(
        options=options,
        feeds=_with_lineage(feeds, model, assigned),
        tokens=tokens,
        embedding=embedding,
        may_hide_nan=hazards.may_hide_nan(model.proto.graph),
        expects_prepared_pixels=PREPROCESSOR_CONFIG in model.companions and is_prepared,
        notes=[*notes, *key_notes, *([] if like else _unused_notes(dataset, assigned))],
        findings=[*findings, *(_column_order_findings(dataset, feeds) if like and not options.text else [])],
    )


def _refuse_more_than_text(tokens: Tokens | None, assigned: Mapping[str, Columns]) -> None:
    if tokens is None or tokens.form != "text" or sum(map(bool, assigned.values())) > 1:
        fed = [column.name for columns in assigned.values() for column in columns]
        detail = f"The model is an embedder, which is fed raw text alone, but it would get {listed(fed)}."
        raise GenscoreError("input_mismatch", detail, f"Name one or two columns of text in {blamed('text')}.")


def _takes_only_a_dictionary(model: Model) -> bool:
    names = {each.name for each in model.inputs}
    return model.has_named_inputs and names <= rewrites.dictionary_keys(model.proto.graph)


def _assign(
    model: Model, dataset: Dataset, options: Options, order: Sequence[str], roles: Mapping[str, TokenRole]
) -> dict[str, Columns]:
    """The columns for each input, by its name. Text and images go first, since their inputs are plain to see."""
    ordered = _in_order(dataset.features, order)
    features = ordered or tuple(dataset.features)
    assigned = _text_and_masks(model, dataset, features, options, roles)
    if dataset.image in features and (taker := _image_input(model, dataset.image)):
        assigned[taker.name] = (dataset.image,)
    rest = tuple(column for column in features if not any(column in columns for columns in assigned.values()))
    waiting = [each for each in model.inputs if each.name not in assigned]
    if any(column.ragged for column in rest):  # the first row of a list of ids may be of any length
        waiting = [_of_any_length(each) if roles.get(each.name) in PADDED_ROLES else each for each in waiting]
    if waiting:
        rest = tuple(column for column in rest if loose(column.name) not in map(loose, model.dropped_inputs))
        by_name = model.has_named_inputs
        columns = assign_columns(waiting, dataset, rest, options, by_name=by_name, is_ordered=bool(ordered))
        assigned |= {each.name: own for each, own in zip(waiting, columns, strict=True)}
        if not by_name:
            _refuse_moved_columns(columns[0], order)
    return assigned


def _text_and_masks(
    model: Model, dataset: Dataset, features: Columns, options: Options, roles: Mapping[str, TokenRole]
) -> dict[str, Columns]:
    """The input that takes raw text, and those that are made from token ids and so take no column."""
    ids = token_inputs.ids_input(model, roles)
    if ids is None:
        takes_text = options.text and len(model.inputs) == 1 and model.inputs[0].dtype.kind == "O"
        return {model.inputs[0].name: tuple(dataset.texts)} if takes_text else {}
    named = match_names(model.inputs, features)
    unclaimed = [column for column in features if column not in (*named.values(), *dataset.optional)]
    text = token_inputs.text_to_tokenize(model, ids, named.get(ids.name), unclaimed, dataset, options)
    beside_ids = [name for name, role in roles.items() if role in PADDED_ROLES and name != ids.name]
    if text:
        return {ids.name: text} | dict.fromkeys(beside_ids, ())
    if sum(bool(column.shape) for column in unclaimed) > (ids.name not in named):
        return {}  # a further list may be one of these inputs under another name
    return {name: () for name in beside_ids if name not in named}


def _image_input(model: Model, images: Column) -> Input | None:
    candidates = [each for each in model.inputs if each.dtype.kind != "O"]
    if model.has_named_inputs:
        named = match_names(candidates, (images,))
        candidates = [each for each in candidates if (each.name in named if named else len(each.row_shape or ()) == 3)]
    return candidates[0] if len(candidates) == 1 else None


def _of_any_length(model_input: Input) -> Input:
    return replace(model_input, shape=(None, None))


def _tokens(
    model: Model,
    assigned: Mapping[str, Columns],
    roles: Mapping[str, TokenRole],
    options: Options,
    like: Feeding | None,
) -> tuple[Tokens | None, list[str]]:
    ids = token_inputs.ids_input(model, roles)
    if ids is None:
        return None, []
    columns = assigned[ids.name]
    is_one_list = len(row_shape(columns)) == 1
    needs_work = options.max_length or not all(assigned.values()) or (len(columns) == 1 and columns[0].ragged)
    form: TokenForm = "lists" if is_one_list and needs_work else "array"
    if columns[0].holds == "text" and (options.text or token_inputs.has_tokenizer(model)):
        form = "words" if any(column.shape for column in columns) else "text"
    elif form == "array" and not all(assigned.values()):
        raise GenscoreError(
            "input_mismatch",
            f"The model's input {quoted(ids.name)} takes a list of token ids, which {quoted(columns[0].name)} is not.",
            "Save each row's ids as one list, or send raw text with the model's tokenizer.json.",
        )
    tokens, notes = token_inputs.plan_tokens(model, ids, form, columns, options)
    if like and like.tokens and not tokens.padding:
        tokens = tokens.model_copy(update={"padding": like.tokens.padding})
    return tokens, [] if like else notes


def _feed(model_input: Input, columns: Columns, fit: Fit, **more: Any) -> Feed:
    declared = model_input.shape
    has_batch_axis = declared is None or len(declared) > len(fit.shape)
    declared_rows = declared[model_input.batch_axis] if declared else None
    return Feed(
        input=model_input.name,
        dtype=model_input.dtype.name,
        batch_axis=model_input.batch_axis if has_batch_axis else None,
        fixed_rows=declared_rows if has_batch_axis else 1,
        columns=[column.name for column in columns],
        fit=fit,
        **more,
    )


def _image_feed(
    model_input: Input, column: Column, model: Model, dataset: Dataset, options: Options
) -> tuple[Feed, list[str]]:
    images = fit_images(column, model_input, model, options)
    declared = declared_scaling(model, model_input, images.options)
    if declared and dataset.pictures.first(column)[1].mode in DEEP_MODES:
        declared = {}  # the ranges are defined for 8 bits
    options = images.options.model_copy(update=declared)
    scaling = choose_scaling(options, model_input, images.fit.shape, image_files=True)
    notes = [f"The pixel range in the model's metadata was read as {spelled_options(declared)}."] if declared else []
    return _feed(model_input, (column,), images.fit, pixels=images.pixels, scaling=scaling), [*images.notes, *notes]


def _array_feed(model_input: Input, columns: Columns, dataset: Dataset, options: Options, scales: bool) -> Feed:
    found = row_shape(columns)
    fitted = fit_input(found, model_input)
    if fitted is None:
        raise mismatch(model_input, columns, dataset)
    fitted, other_layout = with_layout(found, fitted, options.layout)
    scaling = choose_scaling(options, model_input, fitted.shape, image_files=False) if scales else None
    is_further_image = len(columns) == 1 and columns[0].holds == "images"
    pixels = pixels_without_a_model(columns[0], options) if is_further_image else None
    bgr = scales and not pixels and options.channels == "bgr" and layout_of(fitted.shape) is not None
    return _feed(model_input, columns, fitted, other_layout=other_layout, pixels=pixels, scaling=scaling, to_bgr=bgr)


def _refuse_unclear_scaling(model: Model, dataset: Dataset, assigned: Mapping[str, Columns], options: Options) -> None:
    has_images = (dataset.image,) in assigned.values()
    if len(model.inputs) > 1 and not has_images and (options.divide_by or options.mean or options.std):
        raise GenscoreError(
            "invalid_request",
            f"divide_by, mean and std prepare a single input, but the model has {len(model.inputs)}.",
            "Leave them out, and send data that is already scaled.",
        )


def _with_lineage(feeds: list[Feed], model: Model, assigned: Mapping[str, Columns]) -> list[Feed]:
    """Tell each feed which of its values the graph's encoders, trees and DictVectorizer read."""
    plain = [feed for feed in feeds if feed.columns and not (feed.pixels or feed.fit.axes or feed.token_role)]
    found = lineage.trace(model.proto.graph, {feed.input: feed.width for feed in plain})
    updates: dict[str, dict[str, Any]] = {feed.input: {"categories": {}, "unrouted": [], "coded": {}} for feed in feeds}
    for cell, categories in found.categories.items():
        updates[cell.input]["categories"][cell.position] = categories
    for cell in sorted(found.unrouted):
        updates[cell.input]["unrouted"].append(cell.position)
    for cell, codes in sorted(found.boosted.items()):
        columns = assigned[cell.input]
        is_categorical = not any(column.shape for column in columns) and columns[cell.position].categorical
        whole = sorted(int(code) for code in codes if code.is_integer())
        if whole or is_categorical:
            updates[cell.input]["coded"][cell.position] = CodedColumn(is_categorical=is_categorical, tested_codes=whole)
    for name in rewrites.dictionary_keys(model.proto.graph) & updates.keys():
        updates[name]["missing_as"] = "0"
    return [feed.model_copy(update=updates[feed.input]) for feed in feeds]


def _in_order(features: Sequence[Column], order: Sequence[str]) -> Columns:
    """Empty unless all are there."""
    for spell in (str, loose):
        by_name = {spell(column.name): column for column in features}
        if len(by_name) == len(features) and all(spell(name) in by_name for name in order):
            return tuple(by_name[spell(name)] for name in order)
    return ()


def _refuse_moved_columns(columns: Columns, order: Sequence[str]) -> None:
    names = set(order)
    if moved := [c.name for c, name in zip(columns, order, strict=False) if c.name != name and c.name in names]:
        raise GenscoreError(
            "input_mismatch",
            f"Only some columns are named like the holdout's, and these are in other places: {listed(moved)}.",
            "Give the columns the names that they have in the holdout.",
        )


def _unused_notes(dataset: Dataset, assigned: Mapping[str, Columns]) -> list[str]:
    expected = {*dataset.optional, *(column for columns in assigned.values() for column in columns)}
    unused = [column.name for column in dataset.features if column not in expected]
    return [f"The model has no input for {listed(unused)}, so that was left unused."] if unused else []


def _column_order_findings(dataset: Dataset, feeds: Sequence[Feed]) -> list[Finding]:
    """For a file read in the holdout's order: a single input cannot tell which of the two orders it was trained on."""
    used = set(feeds[0].columns)
    own_order = [column.name for column in dataset.features if column.name in used]
    if len(feeds) > 1 or own_order == feeds[0].columns:
        return []
    message = (
        "The columns are in another order than the holdout's, and both files were read in the holdout's. "
        "List them in features, in the order that the model was trained on."
    )
    return [FindingKind.column_order_differs.found(message)]
