import sys

from bittern.cli.main import main

sys.exit(main())
