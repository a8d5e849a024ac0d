"""What `mote run` makes of a model's outputs: classes, accuracy, text and files."""
