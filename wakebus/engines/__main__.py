import sys

from wakebus.engines.runner import main

sys.exit(main())
