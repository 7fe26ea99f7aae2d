"""The bayes-ood command. Heavy imports wait until there is work, so that --help is instant."""

import argparse
import os
import signal
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from pipeline.run.execute import execute, prepare
from pipeline.run.failures import explain, raise_interrupt
from pipeline.support.errors import InputError

# Errors exit with 1, and a wrong command line with 2.
_DRIFTED = 3


def _announce(run: Any) -> None:
    if run is not None:
        from pipeline.run.jobs.announce import announce

        announce(run)


def _outputs_folder(setting: str) -> Path:
    if not setting.startswith("paths.outputs="):
        raise argparse.ArgumentTypeError(f"expected paths.outputs=DIR, not {setting!r}")
    return Path(setting.partition("=")[2].strip("'\"")).expanduser().resolve()


def _report(words: list[str]) -> None:
    parser = argparse.ArgumentParser("bayes-ood report", description="Rebuild report.html from a run's folder.")
    parser.add_argument(
        "place",
        nargs="?",
        default="paths.outputs=outputs",
        metavar="RUN_FOLDER | paths.outputs=DIR",
        help="default: the latest reproduction under outputs, or else the latest run",
    )
    place = parser.parse_args(words).place
    from pipeline.run.results.report import latest_run, write_report

    folder = latest_run(_outputs_folder(place)) if place.startswith("paths.outputs=") else _path(place)
    print(f"Report: {write_report(folder)}")


def _rerun(words: list[str]) -> None:
    parser = argparse.ArgumentParser("bayes-ood rerun", description="Repeat a run from its saved config.")
    parser.add_argument("folder", type=_path, metavar="RUN_FOLDER", help="of an experiment, a sweep or a reproduction")
    parser.add_argument(
        "changes",
        nargs="*",
        metavar="KEY=VALUE",
        help="seed, repeats, device, jobs, reuse, track, upload_model, paths.*, style.* or hydra.run.dir",
    )
    given = parser.parse_args(words)
    prepare()
    from pipeline.run.jobs.rerun import rerun

    _announce(rerun(given.folder, given.changes))


def _compare(words: list[str]) -> None:
    description = "Set two runs' settings, numbers and verdicts side by side."
    parser = argparse.ArgumentParser("bayes-ood compare", description=description)
    parser.add_argument("folders", type=_path, nargs=2, metavar="RUN_FOLDER")
    parser.add_argument("--all", action="store_true", help="list every row, also where the runs agree")
    given = parser.parse_args(words)
    from pipeline.run.results.compare import compare

    print(compare(*given.folders, show_all=given.all))


def _dashboard(words: list[str]) -> None:
    parser = argparse.ArgumentParser("bayes-ood dashboard", description="Open MLflow on the runs' store.")
    parser.add_argument(
        "outputs",
        nargs="?",
        type=_outputs_folder,
        default="paths.outputs=outputs",
        metavar="paths.outputs=DIR",
    )
    parser.add_argument("--port", type=int, default=5000)
    given = parser.parse_args(words)
    from pipeline.run.dashboard import open_dashboard

    open_dashboard(given.outputs, given.port)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _detector_parser(name: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"bayes-ood {name}", description=description)
    parser.add_argument("detector", type=Path, help="a saved detector, or the folder of an audit")
    parser.add_argument(
        "file", type=_path, help="CSV, TSV, Parquet, xlsx, NPZ or NPY; or a folder of pictures, or texts"
    )
    parser.add_argument("--out", type=_path, metavar="CSV", help="default: standard output")
    parser.add_argument(
        "--model",
        metavar="MODULE.FUNCTION",
        help="builds the detector's model, if it is your own; or a folder that holds its encoder",
    )
    parser.add_argument("--column", help="of the texts, in a table; default: the detector's own, or the only one")
    parser.add_argument(
        "--import",
        dest="modules",
        action="append",
        default=[],
        metavar="MODULE",
        help="defines a scorer or posterior of your own; may repeat",
    )
    parser.add_argument("--array", metavar="NAME", help="of an NPZ file; default: x, or the only one")
    parser.add_argument(
        "--bad-cells",
        choices=["error", "flag"],
        help="for text or infinity among numbers: stop, or flag that row; default: the detector's own",
    )
    reading = parser.add_argument_group("reading a table (each is worked out unless given)")
    reading.add_argument("--decimal", choices=["point", "comma"])
    for option in ("--delimiter", "--encoding", "--sheet"):
        reading.add_argument(option)
    reading.add_argument("--header-row", type=int, metavar="N")
    return parser


def _detector_and_reader(given: argparse.Namespace) -> tuple[Any, Any]:
    from pipeline.detection.loading import detector_file
    from pipeline.inputs.tables.readers.source import ReadOptions
    from pipeline.run.input_readers import reader_for
    from pipeline.run.score import load, require_other_file

    require_other_file(given.out, detector_file(given.detector), "the detector")
    options = ReadOptions(given.decimal, given.delimiter, given.encoding, given.sheet, given.header_row, given.array)
    detector = load(given.detector, given.model, given.modules)
    return detector, reader_for(detector.representation, options, bad_cells=given.bad_cells, column=given.column)


def _score(words: list[str]) -> None:
    parser = _detector_parser("score", "Write each row's prediction, score, p_value and flag as CSV.")
    rates = parser.add_mutually_exclusive_group()
    rates.add_argument("--false-alarm-rate", type=float, metavar="RATE", help="default: the detector's own")
    rates.add_argument(
        "--false-discovery-rate",
        type=float,
        metavar="RATE",
        help="the share of the flagged rows that may be ordinary; reads the file twice",
    )
    parser.add_argument("--keep", action="append", default=[], metavar="COLUMN", help="copy this column; may repeat")
    parser.add_argument("--explain", action="store_true", help="add the column reason, for flagged rows")
    parser.add_argument("--maps", type=Path, metavar="FOLDER", help="write an overlay for each flagged picture")
    given = parser.parse_args(words)
    detector, reader = _detector_and_reader(given)
    from pipeline.run.score import score_file

    score_file(
        detector,
        given.file,
        given.out,
        reader=reader,
        false_alarm_rate=given.false_alarm_rate,
        false_discovery_rate=given.false_discovery_rate,
        keep=given.keep,
        explain=given.explain,
        maps=given.maps,
    )


def _drift(words: list[str]) -> None:
    description = "Test whether a file is like the training rows, and write each column's p_value and effect as CSV."
    parser = _detector_parser("drift", description)
    parser.add_argument("--json", action="store_true", help="write the answer and the columns as JSON instead")
    parser.add_argument("--fail-on-drift", action="store_true", help=f"exit with code {_DRIFTED} if there is drift")
    parser.add_argument(
        "--min-effect",
        type=float,
        default=0.0,
        metavar="E",
        help="the smallest effect, from 0 to 1, that counts as drift",
    )
    given = parser.parse_args(words)
    detector, reader = _detector_and_reader(given)
    from pipeline.run.batch_drift import drift_file

    has_drifted = drift_file(detector, given.file, given.out, reader, as_json=given.json, min_effect=given.min_effect)
    if has_drifted and given.fail_on_drift:
        sys.exit(_DRIFTED)


_COMMANDS = {
    "compare": _compare,
    "dashboard": _dashboard,
    "drift": _drift,
    "report": _report,
    "rerun": _rerun,
    "score": _score,
}


def main() -> None:
    words = sys.argv[1:] or ["--help"]
    signal.signal(signal.SIGTERM, raise_interrupt)
    # Tables and scored rows hold any character, whatever the locale.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        if words[0] in _COMMANDS:
            _COMMANDS[words[0]](words[1:])
        else:
            _announce(execute(words))
    except KeyboardInterrupt as interrupt:
        print(explain(interrupt), file=sys.stderr)
        signal_number = interrupt.args[0] if interrupt.args else signal.SIGINT
        sys.exit(128 + signal_number)
    except BrokenPipeError:
        # The reader, such as head, has all it wants. Python would try the pipe again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except (InputError, OSError, HydraException, OmegaConfBaseException) as error:
        sys.exit(f"error: {explain(error)}")
