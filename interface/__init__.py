"""From particle-physics event files to a limit with one command."""
