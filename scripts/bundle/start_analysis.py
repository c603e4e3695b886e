"""Where a kit's analysis Python starts. Only the standard library is frozen; its packages are plain files."""

import multiprocessing
import sys

from frozen_python import PROGRAMS, interpret, leave_no_trace

leave_no_trace()
sys.path.append(str(PROGRAMS.parent / "lib/site-packages"))
multiprocessing.freeze_support()
interpret(sys.argv[1:])
