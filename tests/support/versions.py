"""Which libraries are at the oldest versions that we allow, as under `make test-oldest`."""

import numpy as np
import pyarrow as pa

IS_OLD_NUMPY = np.__version__.startswith("2.0.")
IS_OLD_PYARROW = pa.__version__.startswith("18.")
