import sys

from mmhand.cli import main

sys.exit(main())
