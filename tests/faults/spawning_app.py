"""Jobs that start a process in each of the usual ways. It writes its id to a file, and waits for a gate."""

import asyncio
import multiprocessing
import os
import shlex
import subprocess
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from os import system

from support import jobs
from support.journal import Journal

SHARED_THREADS = ThreadPoolExecutor(4)


def command(name, prelude=""):
    """A shell runs it as a child, so that it is the job's grandchild."""
    folder = Journal().folder
    script = f'{prelude}echo $$ > "$0/pid-{name}"; until [ -e "$0/gate-all" ]; do sleep 0.1; done'
    return shlex.join(["sh", "-c", script, str(folder)]) + " && true"


def in_python(name):
    journal = Journal()
    (journal.folder / f"pid-{name}").write_text(f"{os.getpid()}\n")
    while not journal.is_open(name):
        time.sleep(0.1)


def shell(name):
    subprocess.run(command(name), shell=True, check=True)


def deaf_to_sigterm(name):
    subprocess.run(command(name, "trap '' TERM; "), shell=True, check=True)


def orphan_in_a_new_session(name):
    subprocess.run(f"({command(name)}) &", shell=True, check=True, start_new_session=True)
    jobs.gated(name)


def without_environment(name):
    subprocess.run(["env", "-i", "sh", "-c", command(name)], check=True)


def os_system(name):
    assert system(command(name)) == 0


def posix_spawn(name):
    assert os.waitpid(os.posix_spawnp("sh", ["sh", "-c", command(name)], os.environ), 0)[1] == 0


def fork(name):
    if not (pid := os.fork()):
        os.execvp("sh", ["sh", "-c", command(name)])
    assert os.waitpid(pid, 0)[1] == 0


def multiprocessing_spawn(name):
    process = multiprocessing.get_context("spawn").Process(target=in_python, args=(name,))
    process.start()
    process.join()
    assert process.exitcode == 0


def own_process_pool(name):
    with ProcessPoolExecutor(1) as pool:
        pool.submit(in_python, name).result()


def own_thread(name):
    thread = threading.Thread(target=shell, args=(name,))
    thread.start()
    thread.join()


def shared_thread_pool(name):
    SHARED_THREADS.submit(shell, name).result()


async def asyncio_shell(name):
    assert await (await asyncio.create_subprocess_shell(command(name))).wait() == 0


async def asyncio_executor(name):
    await asyncio.get_running_loop().run_in_executor(None, shell, name)


def will_not_stop(name):
    with suppress(BaseException):
        subprocess.Popen(command(name, "trap '' TERM; "), shell=True)
    jobs.ignore_everything(name)


def leave_running(name):
    subprocess.Popen(command(name), shell=True)


def make_shared_process_pool():
    global shared_processes
    shared_processes = ProcessPoolExecutor(1)


def use_shared_process_pool(name):
    pid = shared_processes.submit(os.getpid).result()
    Journal().write("pool", name, child=pid)
    jobs.gated(name)


def run_commands():
    return os.system("exit $(echo '3')") >> 8, subprocess.check_output(
        "echo $A$HOME", shell=True, env={"A": "a"}
    )
