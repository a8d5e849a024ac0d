"""Turns the files that users have into a model's inputs."""

from motevm.cli.inputs.arguments import first_runs, given_or_sample, read_data_set, sample_inputs

__all__ = ["first_runs", "given_or_sample", "read_data_set", "sample_inputs"]
