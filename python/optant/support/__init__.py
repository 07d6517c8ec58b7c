"""What every other package uses: argument checks, seeds, threads and progress."""
