#!/usr/bin/env python
"""Django's management commands. An installed edgeweb has them as `edgeweb manage`."""

import os
import sys

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "edgeweb.settings")
    execute_from_command_line(sys.argv)
