import sys

from edgeweb.cli.main import main

sys.exit(main())
