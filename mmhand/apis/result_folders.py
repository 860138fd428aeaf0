"""What `mmhand motion` and `mmhand predict` do: add each input's answers to a result folder."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mmhand import __version__
from mmhand.apis.video_inputs import VideoOptions
from mmhand.apis.videos import analyse_images, analyse_video
from mmhand.errors import InputError
from mmhand.media.fingerprint import fingerprint
from mmhand.outputs import Outputs
from mmhand.reports.page import REPORT_FILE, result_sections, works_of, write_page
from mmhand.results.bouts_table import BOUTS_FILE, update_bouts
from mmhand.results.folder import Result, assign_results
from mmhand.results.sources import Source
from mmhand.results.work_segments import require_step
from mmhand.results.work_summary import SUMMARY_FILE, write_summary

if TYPE_CHECKING:  # `motion` needs no model, and never loads torch
    from mmhand.apis.detection_inferencer import DetectionInferencer
    from mmhand.apis.recognition_inferencer import RecognitionInferencer


class Outcome(NamedTuple):
    """`result` is None if the input failed. It may come with `errors`, of single images."""

    source: Source
    result: Result | None
    errors: list[InputError]
    finished_earlier: bool = False


def _write_report(outputs: Outputs, failed: dict[str, list[str]]) -> list[InputError]:
    """The page and the summary of every result in the folder. Returns the summary's error."""
    out, errors, tables = outputs.root, [], []
    sections, unread = result_sections(out)
    if works := works_of(sections):
        try:
            with outputs.file(out / SUMMARY_FILE) as partial:
                write_summary(partial, works)
            tables.append(SUMMARY_FILE)
        except InputError:
            cause = "is not as mmhand left it, so it is not brought up to date; move it"
            errors.append(InputError(f"{out / SUMMARY_FILE}: {cause}, and run this again"))
    failures = [cause for causes in failed.values() for cause in causes] + unread
    with outputs.file(out / REPORT_FILE, note=failed) as page:
        write_page(page, "What the hands did", sections, failures=failures, home=out, files=tables)
    return errors


def answer_all(
    sources: Sequence[Source],
    out: Path,
    options: VideoOptions,
    detector: "DetectionInferencer | None" = None,
    recognizer: "RecognitionInferencer | None" = None,
    on_outcome: Callable[[Outcome], None] = lambda outcome: None,
) -> list[InputError]:
    """A bad input fails alone, and one that is finished is passed over.

    With no model, the bouts are listed in ``bouts.csv`` too. Returns the errors of the
    tables that cover all inputs.
    """
    if model := recognizer or detector:
        require_step(options.cycle_start, model.classes)
    models = [each.loaded for each in (detector, recognizer) if each]
    inputs = [file for source in sources for file in source.files]
    inputs += [Path(model.path) for model in models]
    shared = __version__, options.settings, [model.identity for model in models]

    def answer(source: Source, result: Result) -> Outcome:
        read = [*source.poses, *source.images]
        made_from = shared, [(path.name, fingerprint(path)) for path in read]
        settings = hashlib.sha256(ascii(made_from).encode()).hexdigest()[:32]
        if not options.overwrite and result.is_finished(source, settings):
            errors = map(InputError, result.note["errors"])
            return Outcome(source, result, list(errors), finished_earlier=True)
        failures: list[InputError] = []
        with result.rewritten(source, settings, failures) as folder:
            if source.images and detector:
                failures += analyse_images(source, folder, options, detector)
            else:
                analyse_video(source, result, folder, options, detector, recognizer)
        return Outcome(source, result, failures)

    with Outputs(out, inputs=inputs, overwrite=options.overwrite) as outputs:
        lists_bouts = not models or outputs.note(out / BOUTS_FILE) is not None
        outputs.check(out / REPORT_FILE)
        outputs.check(*[out / BOUTS_FILE] * lists_bouts, edited_too=True)
        failed, redone = dict(outputs.note(out / REPORT_FILE) or {}), []
        try:
            for source, result in zip(sources, assign_results(outputs, sources)):
                try:
                    outcome = answer(source, result)
                    redone += [result.name] * options.overwrite
                except InputError as error:
                    outcome = Outcome(source, None, [error])
                failed[str(source.path.resolve())] = list(map(str, outcome.errors))
                on_outcome(outcome)
        finally:  # also after Ctrl-C, for the inputs that were finished
            failed = {path: causes for path, causes in failed.items() if causes}
            failed = {path: causes for path, causes in failed.items() if Path(path).exists()}
            table_errors = _write_report(outputs, failed)
            table_errors += update_bouts(outputs, redone) if lists_bouts else []
    return table_errors
