"""What is done to a scan before it is analysed."""
