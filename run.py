"""The same program as the installed ``rarefind`` command."""

from rarefind.workflow.cli import main

if __name__ == "__main__":
    main()
