"""The functions behind the commands. Each takes its command's flags as keywords."""
