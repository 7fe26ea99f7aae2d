"""The command in a process of its own, which a test can signal.

Imports take most of a short run. So one server process imports this module, and each command is a fork of that.
It is not for Hydra's joblib launcher: before it exits, a fork would wait minutes for joblib's idle workers.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
from pathlib import Path

from matplotlib.figure import Figure

import pipeline.run.jobs.job
import pipeline.run.tracking.tracker  # noqa: F401
from pipeline.run.cli import main
from pipeline.run.jobs.source_code import code_version
from tests.helpers import ROOT

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__])
# This reads all the source, once for all forks.
code_version()


def _run_command(words, folder, environment, stderr):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    if stderr:
        os.dup2(os.open(stderr, os.O_WRONLY | os.O_CREAT), sys.stderr.fileno())
    # A shell starts background jobs with Ctrl-C ignored, and their children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    Figure.draw = lambda figure, renderer: None
    sys.argv = ["bayes-ood", *words]
    main()


def start(*words, stderr=None):
    """In the current folder, and as the leader of a group of processes. `stderr` names a file. Figures stay blank."""
    arguments = [str(word) for word in words], Path.cwd(), dict(os.environ), stderr
    process = _FORKS.Process(target=_run_command, args=arguments)
    # The server finds this module from the folder that it is started in.
    with contextlib.chdir(ROOT):
        process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode
