"""`python -m otel_reasoning`, which is the same as `otel-reasoning`."""

import sys

from .cli import main

sys.exit(main())
