"""Start a command, confine its writes, and leave none of its descendants behind.

A script, run as `keeper.py LIFELINE REPORT [WRITABLE ...] -- COMMAND`. The first two are pipes.
The command is killed when LIFELINE closes, as it does even if refq itself is killed. REPORT gets
the error number if the command cannot start. It imports little, as every run waits for it.
"""

import _thread
import ctypes
import os
import signal
import struct
import sys

_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 36, 38
# Landlock, from linux/landlock.h. The system calls have these numbers on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _REMOVE_AND_MAKE, _REFER, _TRUNCATE = 1 << 1, 0x1FF0, 1 << 13, 1 << 14


def landlock_version() -> int:
    """0 if the kernel cannot confine writes. Version 1 would forbid moves between folders."""
    if sys.platform != "linux":
        return 0
    version = ctypes.CDLL(None).syscall(_CREATE_RULESET, None, 0, 1)
    return version if version >= 2 else 0


def confine_writes(folders: list[str]) -> None:
    """Have the kernel refuse this process and its descendants any write outside `folders`."""
    if not (version := landlock_version()):
        return
    libc = ctypes.CDLL(None, use_errno=True)
    writes = _WRITE_FILE | _REMOVE_AND_MAKE | _REFER | (_TRUNCATE if version >= 3 else 0)
    rules = libc.syscall(_CREATE_RULESET, struct.pack("Q", writes), 8, 0)
    # Devices such as /dev/null stay open, and multiprocessing keeps its locks in /dev/shm.
    for folder, rights in {
        "/dev": _WRITE_FILE,
        **dict.fromkeys(["/dev/shm", *folders], writes),
    }.items():
        if os.path.isdir(folder):
            handle = os.open(folder, os.O_RDONLY)
            libc.syscall(_ADD_RULE, rules, 1, struct.pack("=Qi", rights, handle), 0)
    libc.prctl(_SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    if libc.syscall(_RESTRICT_SELF, rules, 0):
        raise OSError(ctypes.get_errno(), "Landlock")


def _start(command: list[str], writable: list[str], report: int) -> int:
    if pid := os.fork():
        return pid
    try:
        os.setpgid(0, 0)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        if writable:
            confine_writes(writable)
        os.execvp(command[0], command)
    except OSError as error:
        os.write(report, str(error.errno).encode())
    os._exit(127)


def _kill(pid: int, number: int = signal.SIGKILL) -> None:
    try:
        os.kill(pid, number)
    except OSError:
        return


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def _kill_orphans() -> None:
    """On Linux every orphan becomes this process's child, however it has detached itself."""
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in _children():
                    _kill(pid)
                os.wait()
    except ChildProcessError:
        return


def main(arguments: list[str]) -> None:
    lifeline, report = map(int, arguments[:2])
    split = arguments.index("--")
    for pipe in (lifeline, report):
        os.set_inheritable(pipe, False)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    pid = _start(arguments[split + 1 :], arguments[2:split], report)
    for pipe in (0, 1, report):
        os.close(pipe)

    def relay() -> None:
        """Each byte on the lifeline is a signal for the command."""
        while number := os.read(lifeline, 1):
            _kill(pid, number[0])
        _kill(pid)

    _thread.start_new_thread(relay, ())
    while (ended := os.wait())[0] != pid:
        pass
    _kill(-pid)
    _kill_orphans()
    status = os.waitstatus_to_exitcode(ended[1])
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
