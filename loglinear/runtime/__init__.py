"""What every long computation needs: checked arguments, seeds, threads, memory, progress and files."""
