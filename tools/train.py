"""The same as ``mmhand train``."""

import sys

from mmhand.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
