from optant._core import support as support
