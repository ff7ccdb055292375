import sys

from segment_comparison.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
