"""`opgold check`."""

from contextlib import closing

from opgold._checks import DEFAULT_TIMEOUT, settings_of
from opgold._commands import _options as options
from opgold._commands import app
from opgold._commands._ending import Ending, say
from opgold._progress import ProgressBar
from opgold.oracle.backends.loading import default_backends
from opgold.oracle.runner import run_checks


@app.command()
def check(
    words: options.Words,
    backends: options.Backends = None,
    dtypes: options.DTypes = None,
    profile: options.Profile = "standard",
    depth: options.Depth = "standard",
    seed: options.Seed = "0",
    shard: options.Shard = None,
    supports: options.Supports = None,
    cases: options.Cases = None,
    repeat: options.Repeat = 1,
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
    selection = options.selected(words, dtypes)
    settings = settings_of(profile, depth, seed, jobs, timeout, shard, supports, cases, repeat)
    settings.scheduler = options.scheduler_of(scheduler, jobs)
    ending = Ending(json, junit, html, markdown, baseline, update_baseline, require_all)
    with closing(ProgressBar()) as bar:
        settings.notify, settings.progress = say, bar.advance
        report = run_checks(list(dict.fromkeys(backends or default_backends())), selection, settings)
    ending.finish(report)
