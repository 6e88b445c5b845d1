"""The majority attack: its analyst, and what it achieves."""
