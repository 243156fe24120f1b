"""`opgold check`."""

from contextlib import closing

from opgold._checks import DEFAULT_TIMEOUT, files_among, settings_of
from opgold._commands import _options as options
from opgold._commands import app
from opgold._commands._ending import Ending, say
from opgold._progress import ProgressBar
from opgold.oracle.backends.loading import default_backends
from opgold.oracle.reports.report import Report
from opgold.oracle.running.runner import run_checks


@app.command()
def check(
    words: options.Words,
    backends: options.Backends = None,
    dtypes: options.DTypes = None,
    grad: options.Grad = False,
    profile: options.Profile = "standard",
    depth: options.Depth = "standard",
    seed: options.Seed = "0",
    shard: options.Shard = None,
    supports: options.Supports = None,
    cases: options.Cases = None,
    repeat: options.Repeat = 1,
    huge: options.Huge = False,
    require_all: options.RequireAll = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    json: options.Json = None,
    junit: options.Junit = None,
    html: options.Html = None,
    markdown: options.Markdown = None,
    baseline: options.Baseline = None,
    update_baseline: options.UpdateBaseline = False,
) -> None:
    """Run ops on backends, and judge every result."""
    inputs = files_among(*backends or (), profile, supports, cases)
    inputs += files_among(*words[1:]) * (words[0] == "program")
    try:
        programs = options.programs(words)
    finally:  # A baseline may name the programs. If they do not load, no older report may still claim success.
        ending = Ending(json, junit, html, markdown, baseline, update_baseline, require_all, inputs)

    def run() -> Report:
        selection = options.selected(words, dtypes, grad)
        settings = settings_of(profile, depth, seed, jobs, timeout, shard, supports, cases, repeat)
        settings.scheduler = options.scheduler_of(scheduler, jobs)
        settings.huge, settings.programs = huge, programs
        settings.named = options.named(words, grad) if backends else frozenset()
        with closing(ProgressBar()) as bar:
            settings.notify, settings.progress = say, bar.advance
            report = run_checks(list(dict.fromkeys(backends or default_backends())), selection, settings)
        report.notes += options.left_out(words, grad)
        return report

    ending.finish(run)
