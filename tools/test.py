"""The same as ``mmhand test``."""

import sys

from mmhand.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
