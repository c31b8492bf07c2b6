"""Drops root privileges for Postgres, which refuses to run as root."""

import os
import pwd
import shutil
import subprocess
from functools import cache

from nightscore.errors import NightscoreError


@cache
def get_unprivileged_command() -> tuple[list[str], int]:
    """Return a command prefix that runs Postgres, and the uid that must own its data directory.

    For root, tries a user namespace, which Docker forbids, and then `setpriv`. Neither requires a
    change to the permissions of a parent directory.
    """
    if os.geteuid() != 0:
        return [], os.geteuid()
    # initdb requires a uid that has a passwd entry.
    nobody = pwd.getpwnam("nobody")
    uid, gid = nobody.pw_uid, nobody.pw_gid
    unshare_command = ["unshare", "--user", f"--map-user={uid}", f"--map-group={gid}"]
    setpriv_command = [
        *("setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups"),
        *("--securebits=+no_setuid_fixup", "--inh-caps=+dac_override"),
        "--ambient-caps=+dac_override",
    ]
    for (name, *flags), owner_uid in ((unshare_command, 0), (setpriv_command, uid)):
        program = shutil.which(name)
        if program and not subprocess.call([program, *flags, "true"], stderr=subprocess.DEVNULL):
            return [program, *flags], owner_uid
    raise NightscoreError(
        "Postgres cannot run as root, and neither `unshare` nor `setpriv` can drop privileges. "
        "Run as another user, or set NIGHTSCORE_DATABASE_URL."
    )
