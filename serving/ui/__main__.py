import sys

from serving.ui import main

if __name__ == "__main__":
    sys.exit(main())
