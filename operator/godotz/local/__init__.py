"""The embedded stack behind `omc up`: real servers on loopback, kept alive by one supervisor."""
