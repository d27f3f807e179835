"""The model itself: G and its capacity, how it was fed and read, and where it ran."""

from pydantic import ByteSize

from genscore.render import scales
from genscore.render.blocks import Definitions, Depth, Section
from genscore.render.plots import Limit, Row, RowPlot, Span, extent
from genscore.render.text import SOURCES, clip, more_in_json, series
from genscore.report import headline
from genscore.wording import counted, joined, number, percent, plural_of
from genscore_schemas.interpretation import InputBinding
from genscore_schemas.report import Report

_MOST_LAYERS = 16
_MOST_INPUTS = 12
_MOST_NAMES = 12
_MOST_DECISIONS = 40
_BASES = {
    "published": "by Friedland's published rules",
    "extended": "by genscore's extension of Friedland's rules",
    "estimated": "as an estimate, because no rule covers some part of the model",
}


def generalization(report: Report) -> Section | None:
    result, bits = report.generalization, report.capacity.mec_bits
    if result.g is None or result.low is None or result.high is None:
        return None
    ends, units = Span(result.low, result.high), plural_of(headline.task_of(report).unit)
    rows = [Row("G", f"right {units} per bit", result.g, f"{number(ends.low)} to {number(ends.high)}", ends)]
    if (information := result.g_information) is not None:
        rows.append(Row("Information", "label bits explained per bit", information, number(information), None, True))
    if report.train and report.train.g is not None:
        rows.append(
            Row("G in training", f"right training {units} per bit", report.train.g, number(report.train.g), None, True)
        )
    if report.train and (information := report.train.g_information) is not None:
        rows.append(
            Row(
                "Information in training",
                "above 1, more than it could store",
                information,
                number(information),
                None,
                True,
            )
        )
    limit = Limit.of(headline.check_named(report, "min_g"))
    zones = (f"fewer right {units} than bits", f"more right {units} than bits")
    plot = RowPlot(rows, scales.around_one(extent(rows, limit)), limit, zones=zones)

    right = counted(result.correct_points, f"distinct holdout {headline.task_of(report).unit}")
    lead = f"{right} right, over {counted(bits, 'bit')} of capacity: G\xa0=\xa0{number(result.g)}."
    if result.above_chance is False:
        lead += " The model is not shown to beat guessing, so G is no evidence that it has learned."
    elif result.points <= bits:
        lead += f" With no more holdout {units} than bits, not even a perfect model could exceed 1 on this holdout."
    else:
        lead += " G grows with the holdout and counts lucky guesses too, so a large G does not prove a learned rule."
    return Section(f"G: right {units} against capacity", lead, [plot], Depth.PAGE)


def capacity(report: Report) -> Section:
    """The layers with the most bits, in the graph's order."""
    layers, bits = report.capacity.layers, report.capacity.mec_bits
    largest = sorted(range(len(layers)), key=lambda place: -layers[place].bits)[:_MOST_LAYERS]
    shown = [layers[place] for place in sorted(largest)]
    rows = [Row(each.name, f"{each.kind}: {each.rule}", each.bits, counted(each.bits, "bit")) for each in shown]
    rest = counted(bits - sum(each.bits for each in shown), "bit")
    caption = more_in_json(len(layers) - len(shown), f", none larger, with {rest} in all")
    scale = scales.Scale(0, max([1, *extent(rows, None)]), {})
    plot = RowPlot(rows, scale, marks="sizes", caption=caption, headings=("Layer", "Rule", "Capacity"))
    lead = (
        "Memory Equivalent Capacity (MEC) is about how many random yes-or-no labels a model of this shape can "
        f"memorize: {counted(bits, 'bit')} here, {_BASES[report.capacity.basis]}."
    )
    return Section("Capacity", lead, [plot], Depth.DETAIL)


def decisions(report: Report) -> Section:
    decided, quantiles = report.interpretation, report.regression.quantiles if report.regression else None
    inputs, hidden = decided.inputs[:_MOST_INPUTS], decided.inputs[_MOST_INPUTS:]
    topics = [
        ("Task", report.task),
        ("Format", decided.format),
        ("A row's source", SOURCES[decided.source][1] if decided.source else ""),
        ("Label", decided.label),
        *((f"Input {binding.name}", _binding(binding)) for binding in inputs),
        ("Other inputs", series([binding.name for binding in hidden], _MOST_NAMES)),
        ("Unused columns", series(decided.unused_columns, _MOST_NAMES)),
        ("Output", decided.output),
        ("Prediction", decided.prediction),
        ("Threshold", "" if decided.threshold is None else f"{decided.threshold:g}"),
        ("Chosen by the gate", f"threshold={decided.threshold!r}; deploy it so" if decided.threshold_chosen else ""),
        ("Quantiles", series(list(map(str, quantiles or ())), _MOST_NAMES)),
        ("Classes", series(decided.classes or [], _MOST_NAMES)),
        ("Positive class", _positive_class(report)),
        ("Weight", report.weight),
        ("Batch size", f"{decided.batch_size:,}"),
        *(("Note", clip(note, 400)) for note in decided.notes),
    ]
    lines = [(clip(topic), clip(decision, 1500)) for topic, decision in topics if decision]
    lead = "If a number surprises you, look here first. The options label, features, classes and others change these."
    return Section("What was decided for you", lead, [Definitions(lines).first(_MOST_DECISIONS)])


def provenance(report: Report) -> Section:
    model, holdout, runtime = report.model, report.holdout, report.runtime
    size = ByteSize(model.bytes).human_readable(decimal=True, separator=" ")
    file = [
        size,
        _weight_types(model.weight_types),
        model.producer and f"from {clip(model.producer)}",
        model.opset and f"opset {model.opset}",
    ]
    run = f"{number(runtime.seconds)} s with {counted(runtime.threads, 'thread')} on {runtime.cpu}"
    uses = f"{holdout.uses:,} so far, counting each model and way of reading it"
    lines = [
        ("Model's file", ", ".join(part for part in file if part)),
        ("Holdout's uses", "this is none, since it had no labels" if report.labels_from else uses),
    ]
    if model.graph and model.graph != model.digest:
        lines.insert(1, ("Model's graph", model.graph))
    if report.baseline:
        baseline = [counted(report.baseline.mec_bits, "bit"), _weight_types(report.baseline.weight_types)]
        lines.append(("Baseline's capacity", ", ".join(filter(None, baseline))))
    lines.append(("Run", run if runtime.device == "cpu" else f"{run}, and the model on {runtime.device}"))
    lines.append(("Versions", ", ".join(f"{package} {version}" for package, version in runtime.versions.items())))
    return Section("What was scored", "", [Definitions(lines)], Depth.DETAIL)


SECTIONS = (generalization, capacity, decisions, provenance)


def _positive_class(report: Report) -> str | None:
    positive = report.classification.positive_class if report.classification else None
    return positive or ("none, until positive_class names one" if headline.rare_class(report) else None)


def _weight_types(shares: dict[str, float]) -> str:
    """Such as "weights in float32", or "weights in int8 (98%) and float32 (2%)"."""
    types = [name if len(shares) == 1 else f"{name} ({percent(share)})" for name, share in shares.items()]
    return f"weights in {joined(types)}" if types else ""


def _binding(binding: InputBinding) -> str:
    shape = ", ".join("?" if size is None else str(size) for size in binding.shape)
    origin = f" from {series(binding.columns, _MOST_NAMES)}" if binding.columns else ""
    return "; ".join([f"{binding.type} [{shape}]{origin}", *binding.steps])
