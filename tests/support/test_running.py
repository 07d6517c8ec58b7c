"""Threads, Ctrl-C, the progress bar and the cost of importing."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from optant.support.threads import thread_count

# Each would run for minutes.
ENDLESS = {
    "solve": """
problem = op.Problem(state={"x": op.Integer(0, 299)}, decision={"a": op.Integer(0, 9999)}, initial={"x": 0},
    transition={"x": lambda x, a: (x + a) % 300}, reward=lambda x, a: x * a % 7, horizon=50_000)
work = lambda: op.solve(problem, n_jobs=2)
""",
    "simulate": """
problem = op.Problem(decision={"a": op.Integer(0, 1)}, reward=lambda a: a, horizon=10**8)
work = lambda: op.simulate(problem, lambda: 0, 300_000, n_jobs=2)
""",
}


def interrupted(script, stderr):
    """Runs a script, and has a signal act as Ctrl-C soon after its twentieth progress report."""
    program = f"""
import signal, optant as op
from optant.support import progress
progress.QUIET_SECONDS = 0
reports, report = [], progress.Progress.__call__
def interrupt(self, fraction):
    report(self, fraction)
    reports.append(fraction)
    if len(reports) == 20:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
progress.Progress.__call__ = interrupt
signal.signal(signal.SIGALRM, signal.default_int_handler)
{script}
work()
"""
    return subprocess.run(
        [sys.executable, "-c", program], stderr=stderr, timeout=60, env=os.environ | {"TERM": "xterm"}
    )


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_stops_long_work_and_no_bar_reaches_a_pipe(name):
    finished = interrupted(ENDLESS[name], subprocess.PIPE)
    assert finished.returncode == -signal.SIGINT
    assert finished.stderr.startswith(b"Traceback")


def test_a_terminal_shows_a_bar():
    reader, terminal = pty.openpty()
    interrupted(ENDLESS["solve"] + "import sys; sys.tracebacklimit = 0", terminal)
    assert b"Solving" in os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)


def test_all_cores_are_capped_by_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [thread_count(jobs) for jobs in (-1, -5, None, 3)] == [1, 1, 1, 3]


def test_importing_loads_nothing_heavy():
    program = "import sys, optant; print(*{'scipy', 'pandas', 'sklearn', 'matplotlib', 'rich'} & set(sys.modules))"
    assert not subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.strip()
