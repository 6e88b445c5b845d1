"""The game loop, its transcripts and its verdicts."""
