"""Who may read and write a result stays the same when it is replaced."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

_ACL = "system.posix_acl_access"


def keep_access(old: Path, new: Path) -> bool:
    """Give `new` the mode, ACLs, group and owner of `old`, if that exists. False if it has another owner."""
    try:
        before = old.stat()
    except FileNotFoundError:
        return True
    for owners in ((-1, before.st_gid), (before.st_uid, -1)):
        with suppress(OSError, AttributeError):  # Only root can give a file away, and Windows has no chown.
            os.chown(new, *owners)
    with suppress(OSError, AttributeError):  # One inherited from the folder could let more people in.
        os.removexattr(new, _ACL)
    with suppress(OSError):  # Some shared disks have no modes.
        shutil.copystat(old, new)
        os.utime(new)
        if new.stat().st_gid != before.st_gid:  # The old group's rights must not pass to another.
            new.chmod(stat.S_IMODE(before.st_mode) & (~stat.S_IRWXG | (before.st_mode & stat.S_IRWXO) << 3))
    after = new.stat()
    return (after.st_uid, after.st_gid) == (before.st_uid, before.st_gid)
