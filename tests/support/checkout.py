"""A copy of the checkout in which a test may run make, with nothing installed in it."""

import os
import shutil
import subprocess
from pathlib import Path

from support.releases import CHECKOUT


def copy_checkout(folder):
    """With the modes that a clone under `umask 077` has."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    subprocess.run(["chmod", "-R", "go-rwx", folder], check=True)
    return folder


def path_with_only(folder, *programs):
    """A PATH as on a machine that has only a base system and these programs."""
    base = ["awk", "bash", "chmod", "dirname", "grep", "ln", "make", "mkdir", "rm", "sed", "touch", "uname"]
    folder.mkdir()
    for found in filter(None, map(shutil.which, {*base, *programs})):
        (folder / Path(found).name).symlink_to(found)
    return str(folder)


def run_in(checkout, *command, **env):
    """Away from the settings of the make that runs the tests. Errors are in `stdout` too."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "CLUSTER_"))
    }
    return subprocess.run(
        command,
        cwd=checkout,
        env=inherited | env,
        umask=0o077,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
