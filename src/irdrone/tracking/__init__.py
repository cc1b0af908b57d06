"""Following targets through video, deciding what they are, and raising alerts."""
