"""The parts of the data set readers, which are `data.modelnet` and `data.layouts`."""
