"""Turns the files that users have into a model's inputs."""

from motevm.cli.inputs.arguments import given_or_sample, read_data_set, read_inputs, sample_inputs

__all__ = ["given_or_sample", "read_data_set", "read_inputs", "sample_inputs"]
