"""The product's settings, on a home that is thrown away."""

import atexit
import os
import shutil
import tempfile

os.environ["EDGEWEB_HOME"] = tempfile.mkdtemp(prefix="edgeweb-tests-")
atexit.register(shutil.rmtree, os.environ["EDGEWEB_HOME"], ignore_errors=True)

from edgeweb.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
