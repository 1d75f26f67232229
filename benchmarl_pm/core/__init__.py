"""What every other package needs: errors, atomic storage and formats, settings, and the console."""
