"""The custom operators that come with motevm. Their C is in csrc/externs."""

from motevm.externs import detection, filter_bank, fourier, levels, spectrum, streams
from motevm.isa.custom import Operator, register

BUILT_IN: tuple[Operator, ...] = (
    streams.Framer(),
    streams.Stacker(),
    streams.Delay(),
    streams.OverlapAdd(),
    spectrum.Window(),
    spectrum.AutoScale(),
    fourier.Rfft(),
    fourier.Irfft(),
    spectrum.Energy(),
    filter_bank.FilterBank(),
    filter_bank.SquareRoot(),
    levels.SubtractNoise(),
    levels.Pcan(),
    levels.Log(),
    detection.DetectionPostProcess(),
)

for _operator in BUILT_IN:
    register(_operator)
