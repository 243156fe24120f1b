"""Use opgold in a Python that has been stripped of what Windows lacks. It prints "done" if all of it worked."""

import os
import select
import signal
import socket
import sys
import warnings

# These were built for this system, and so load first. On Windows they have builds of their own.
import numba  # noqa: F401
import numpy as np
import scipy.special  # noqa: F401

ABSENT = {
    os: "sysconf sysconf_names confstr fork forkpty register_at_fork killpg setsid setpgid getpgid getuid geteuid "
    "getgid uname sched_getaffinity sched_setaffinity sched_yield readv writev pread pwrite mkfifo wait wait4 fchmod "
    "chown statvfs getloadavg nice sync fdatasync posix_spawn set_blocking O_DIRECTORY O_NOFOLLOW O_NONBLOCK WNOHANG",
    signal: "SIGKILL SIGALRM SIGHUP SIGPIPE SIGCHLD SIGUSR1 SIGUSR2 SIGSTOP SIGQUIT SIGBUS alarm setitimer pause",
    select: "poll epoll",
    socket: "AF_UNIX",
}
for module, names in ABSENT.items():
    for name in names.split():
        vars(module).pop(name, None)
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "tty", "pty", "pwd", "grp", "readline", "curses"]))
# Windows does not default to UTF-8.
warnings.filterwarnings("error", category=EncodingWarning, module=r"opgold\.")

import pytest  # noqa: E402

import opgold  # noqa: E402
from opgold._cli import main  # noqa: E402


def command(words):
    sys.argv = ["opgold", *words.split()]
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code


x = np.linspace(-2, 2, 12, dtype=np.float32).reshape(3, 4)
opgold.assert_conforms("exp", np.exp(x), x)
opgold.assert_conforms("neg", opgold.evaluate("neg", x, backend="cpu"), x)
opgold.assert_conforms(lambda x: x.exp().neg(), -np.exp(x), x)
with pytest.raises(opgold.ConformanceError):
    opgold.assert_conforms("exp", np.exp2(x), x)

assert opgold.check({"neg": np.negative}, dtypes="i8", depth="quick").ok
wrong = {"backend": {"neg": np.abs}, "dtypes": "i8", "depth": "quick"}
opgold.check(**wrong).write(json="r.json", junit="r.xml", html="r.html", markdown="r.md")
opgold.check(**wrong, baseline="known.yaml", update_baseline=True)
assert opgold.check(**wrong, baseline="known.yaml").ok and not os.path.exists(".known.yaml.lock")
os.environ["OPGOLD_HUGE_GB"] = "0.001"
assert opgold.check({"neg": np.negative}, dtypes="i8", depth="quick", huge=True).ok

for needs_workers in (lambda: opgold.check("numpy", "neg"), lambda: opgold.evaluate("neg", x, backend="exec:cat")):
    with pytest.raises(opgold.UsageError, match="POSIX system"):
        needs_workers()
assert command("show neg") == command("golden write op neg --dtype i8 --max-bytes 9000 --out set") == 0
assert command("report r.json") == 1
assert command("golden verify format1/goldens format1/outputs") == 0
for words in ("check op neg", "check family shape --jobs 2", "sweep neg --dtype f16", "golden run set --out outputs"):
    assert command(f"{words} --backend numpy") == 2
print("done")
