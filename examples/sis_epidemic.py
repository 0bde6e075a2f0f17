"""Write the SIS epidemic with 1000 people and R0 = 1.5 to the file named on the command line."""

import sys

from yaglom import save, sis

save(sis(population=1000, r0="1.5"), sys.argv[1] if len(sys.argv) > 1 else "sis-1000.json")
